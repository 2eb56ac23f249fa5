"""Paths in any alphabet, outputs that appear together, and names that stay text."""

import csv
import io
import shutil

import etlens
import numpy as np
import pytest
from harness import MODELS
from hostile_names import MARKUP, hostile_copy


@pytest.mark.parametrize("as_path", [str, lambda path: path])
def test_paths_with_spaces_and_other_alphabets(as_path, tmp_path):
    folder = shutil.copytree(MODELS / "mlp", tmp_path / "mes modèles 模型")
    out = tmp_path / "вывод 1"
    out.mkdir()
    pte, record, trace, values = (as_path(out / f"é 1.{x}") for x in ("pte", "rec", "etdp", "bin"))
    x = np.load(folder / "io/0/input_0.npy")

    etlens.compile(as_path(folder / "model.pt2")).save(pte, record)
    program = etlens.load(pte, trace=True, values=True)
    np.testing.assert_allclose(program(x), np.load(folder / "io/0/expected_0.npy"), 1e-4, 1e-5)
    program.write_trace(trace, values)
    program.save_bundle(as_path(out / "é 2.bpte"), [etlens.TestCase([x], [program(x)])])
    etlens.Inspector(trace, etrecord=record, debug_buffer_path=values).save_data_to_tsv(
        as_path(out / "é 2.tsv")
    )
    assert not etlens.compare(trace, record, inputs=[as_path(folder / "io/0")]).divergences
    assert not etlens.verify(pte, record).problems
    etlens.plan(pte, output=as_path(out / "é 2.pte"))
    for result in etlens.size(pte), etlens.doctor(pte), etlens.diff(pte, as_path(folder)):
        assert str(result)
    etlens.report(pte, record, trace, output=as_path(out / "é 2.html"))
    assert "é 1.pte" in (out / "é 2.html").read_text("utf-8")
    assert len(list(out.glob("é *"))) == 8
    with pytest.raises(etlens.Error, match="вывод 1/图: cannot read it"):
        etlens.load(as_path(out / "图"))


def test_files_that_belong_together_are_saved_together(tmp_path):
    program = etlens.load(MODELS / "mlp", trace=True, values=True)
    program(np.load(MODELS / "mlp/io/0/input_0.npy"))
    for save in program.save, program.write_trace:
        for paths in ("/dev/full", tmp_path / "a"), (tmp_path / "a", "/dev/full"):
            with pytest.raises(etlens.Error, match="No space left"):
                save(*paths)
        with pytest.raises(etlens.Error, match="same name"):
            save(tmp_path / "a", tmp_path / "a")
    assert not list(tmp_path.iterdir())


def test_names_stay_text(tmp_path):
    folder = hostile_copy(MODELS / "mlp/xnnpack", tmp_path)
    inspector = etlens.Inspector(folder / "run.etdp", etrecord=folder / "model.etrecord")
    tsv, table = io.StringIO(), io.StringIO()
    inspector.save_data_to_tsv(tsv)
    inspector.print_data_tabular(table)
    cells = [
        cell for row in csv.reader(io.StringIO(tsv.getvalue()), delimiter="\t") for cell in row
    ]
    assert any(cell.startswith("'+\\x1b") for cell in cells)
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)

    report, program = etlens.report(folder), etlens.load(folder)
    assert MARKUP not in report.html + report._repr_html_()
    results = [each(folder) for each in (etlens.size, etlens.plan, etlens.verify, etlens.doctor)]
    shown = [show(each) for each in (*results, report, program, inspector) for show in (str, repr)]
    for text in *cells, table.getvalue(), *shown:
        assert text.replace("\n", "").isprintable()
