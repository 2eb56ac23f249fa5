"""Traces, bundles and the analyses, each held against the command where there is one."""

import dataclasses
import html
import re

import etlens
import numpy as np
import pytest
from fixture_calls import assert_close, expected, inputs
from harness import FAULTS, FIXTURES, MODELS, etlens_json
from harness import etlens as command

MLP = MODELS / "mlp"
WRONG = FAULTS / "wrong_middle_weight"
OVERWRITTEN = FAULTS / "overwritten"


def assert_is_part_of(ours, printed):
    """Every field has its key in the command's JSON, and the same value."""
    if isinstance(ours, dict):
        for key in ours.keys() - {"text"}:
            assert_is_part_of(ours[key], printed[key])
    elif isinstance(ours, list):
        for pair in zip(ours, printed, strict=True):
            assert_is_part_of(*pair)
    else:
        np.testing.assert_equal(ours, float(printed) if isinstance(ours, float) else printed)


def test_a_trace_and_its_values_serve_the_commands(tmp_path):
    program = etlens.compile(MLP / "model.pt2", values=True)
    for call in 0, 1, 0:
        program(*inputs("mlp", call))
    program.save(tmp_path / "model.pte", tmp_path / "model.etrecord")
    program.write_trace(tmp_path / "run.etdp", tmp_path / "run.bin")
    assert "mean of 3 calls" in command("inspect", tmp_path).stdout
    calls = etlens_json("compare", tmp_path)["calls"]
    assert [(call["checked"] > 0, call["unchecked"]) for call in calls] == [(True, 0)] * 3


def test_a_trace_goes_on_after_it_is_written(tmp_path):
    program = etlens.load(MLP, trace=True)
    for count in 2, 4:
        program(*inputs("mlp"))
        program(*inputs("mlp"))
        program.write_trace(tmp_path / "run.etdp")
        assert f"mean of {count} calls" in command("inspect", tmp_path / "run.etdp").stdout


def test_what_was_not_traced_cannot_be_written(tmp_path):
    with pytest.raises(etlens.Error, match="trace=True"):
        etlens.load(MLP).write_trace(tmp_path / "run.etdp")
    with pytest.raises(etlens.Error, match="values=True"):
        etlens.load(MLP, trace=True).write_trace(tmp_path / "run.etdp", tmp_path / "run.bin")
    assert not list(tmp_path.iterdir())


def test_upstreams_bundle_passes():
    results = etlens.load(MODELS / "two_methods" / "model.bpte").run_tests()
    assert {result.case.method: result.passed for result in results} == {
        "encode": True,
        "decode": True,
    }
    assert etlens.load(MLP / "model.pte").test_cases == []


def test_our_bundle_holds_its_cases(tmp_path):
    (wanted,), path = expected("mlp"), tmp_path / "model.bpte"
    cases = [etlens.TestCase(inputs("mlp"), [wanted + offset]) for offset in (0, 1)]
    etlens.compile(MLP / "model.pt2").save_bundle(path, cases)
    bundled = etlens.load(path)
    good, bad = bundled.run_tests()
    assert good.passed and "8 of 8 elements differ" in bad.problem
    assert_close(bad.case.expected[0], wanted + 1)
    assert all(result.passed for result in bundled.run_tests(atol=2))
    with pytest.raises(etlens.Error, match="expected_0"):
        bundled.save_bundle(path, [etlens.TestCase(inputs("mlp"), [wanted[0]])])


def test_verify():
    assert etlens.verify(etlens.compile(MLP / "model.pt2")).ok
    assert etlens.verify((MLP / "model.pte").read_bytes()).ok
    result = etlens.verify(OVERWRITTEN)
    assert not result.ok and "tanh" in str(result)
    assert_is_part_of(dataclasses.asdict(result), etlens_json("verify", OVERWRITTEN, status=1))


def test_size():
    result = etlens.size(MLP, by="module")
    assert sum(part.bytes for part in result.parts) == (MLP / "model.pte").stat().st_size
    assert_is_part_of(dataclasses.asdict(result), etlens_json("size", MLP, "--by", "module"))
    assert "instructions" in str(etlens.size(etlens.compile(MLP / "model.pt2")))
    with pytest.raises(etlens.Error, match="Choose kind"):
        etlens.size(MLP, by="layer")


def test_plan_repairs_a_program(tmp_path):
    result = etlens.plan(etlens.load(OVERWRITTEN), output=tmp_path / "fixed.pte")
    assert not result.methods[0].was_sound
    assert etlens.verify(tmp_path / "fixed.pte").ok
    assert etlens.load(tmp_path).forward.arena_sizes == [result.methods[0].arena_bytes]


def test_plan(tmp_path):
    assert_is_part_of(dataclasses.asdict(etlens.plan(MLP)), etlens_json("plan", MLP))
    with pytest.raises(etlens.Error, match="does not fit in 16"):
        etlens.plan(MLP, capacity=16, output=tmp_path / "small.pte")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("folder", [WRONG, OVERWRITTEN, MODELS / "nan"], ids=lambda path: path.name)
def test_compare_says_what_the_command_does(folder):
    result = etlens.compare(folder)
    assert not result.ok and result.first_divergence.node in str(result)
    assert_is_part_of(dataclasses.asdict(result), etlens_json("compare", folder, status=1))


@pytest.mark.parametrize("options", [{}, {"trace": True}, {"values": True}])
def test_compare_takes_a_program_however_it_is_traced(options, tmp_path):
    program, call = etlens.load(WRONG, **options), inputs(WRONG.name, root=FAULTS)
    program(*call)
    result = etlens.compare(program, inputs=[call], reduce=tmp_path / "bug.bpte")
    assert result.first_divergence.cause.name == "middle.bias"
    assert not etlens.load(tmp_path / "bug.bpte").run_tests()[0].passed


def test_compare_takes_bytes_and_folders_of_inputs():
    names = "run.etdp", "model.etrecord", "run.bin"
    dump, record, values = ((WRONG / name).read_bytes() for name in names)
    result = etlens.compare(dump, record, values=values, inputs=WRONG / "io" / "0")
    assert result.first_divergence.module == "middle"
    assert etlens.compare(WRONG, atol=100).ok


def test_compare_holds_outputs_against_those_expected():
    program = etlens.compile(MLP / "model.pt2")
    assert etlens.compare(program, inputs=[etlens.TestCase(inputs("mlp"), expected("mlp"))]).ok
    other = etlens.TestCase(inputs("mlp"), [np.ones_like(*expected("mlp"))])
    assert not etlens.compare(program, inputs=[other]).ok
    with pytest.raises(etlens.Error, match="a list of inputs for each call"):
        etlens.compare(program, inputs=inputs("mlp"))


@pytest.mark.parametrize("name", ["mlp", "transformer", "several_results"])
def test_a_program_is_aligned_with_its_export(name):
    """Although a linear layer becomes a product and a sum, and a split becomes slices."""
    export = MODELS / name / "model.pt2"
    rows = etlens.compare(etlens.compile(export), export, inputs=[inputs(name)]).rows
    assert max(row.max_abs_error for row in rows if row.max_abs_error is not None) < 1e-4


def test_a_named_record_wins_over_the_folders():
    assert etlens.verify(etlens.load(MLP, MLP / "model.etrecord")).ok


def test_a_report_is_the_commands_page(tmp_path):
    report = etlens.report(WRONG, output=tmp_path / "ours.html")
    command("report", WRONG, "-o", tmp_path / "theirs.html")
    pages = [(tmp_path / name).read_text() for name in ("ours.html", "theirs.html")]
    assert pages[0] == pages[1] == report.html


def test_a_report_shows_what_a_program_has_traced():
    program = etlens.compile(MLP / "model.pt2", trace=True)
    assert "run.etdp" not in etlens.report(program).html
    program(*inputs("mlp"))
    page = etlens.report(program, title="Two layers").html
    assert all(text in page for text in ("run.etdp", "layer10", "Two layers"))


def test_a_report_displays_inline_in_a_sandbox():
    report = etlens.report(MLP)
    frame = r'<iframe sandbox="allow-scripts" srcdoc="([^"<]*)"[^<]*</iframe>'
    assert html.unescape(re.fullmatch(frame, report._repr_html_())[1]) == report.html


def test_the_doctor_gives_the_commands_findings():
    case = FIXTURES / "ailments" / "slow_fallback"
    diagnosis = etlens.doctor(case)
    top = diagnosis.findings[0]
    assert (top.kind, top.module) == ("undelegated_operator", "volume") and top.share > 0.5
    assert diagnosis.requirements["backends"] == ["XnnpackBackend"]
    assert str(diagnosis).strip() == command("doctor", case).stdout.strip()
