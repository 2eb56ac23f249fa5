"""Python has each command, and each of its options under the same name."""

import inspect
import json
import re

import etlens
import numpy as np
import pytest
from fixture_calls import assert_close, expected, inputs
from harness import FAULTS, MODELS, etlens_json
from harness import etlens as command
from remotes import PATH

MLP = MODELS / "mlp"
TWO_METHODS = MODELS / "two_methods"
COMMANDS = re.findall(r"^  ([a-z]+)  ", command("--help").stdout, re.MULTILINE)

# These choose what is printed of a result, all of which Python gets.
PRINTING = {"compare": {"top", "all"}, "diff": {"top"}, "inspect": {"top", "events", "outputs"}}
# Upstream's way to name two of the files, which go in any order here.
FILES = {"inspect": {"etdump_path", "etrecord_path"}}


def options_of(name):
    """The first long name of each."""
    usage = command(name, "--help").stdout
    return {each.replace("-", "_") for each in re.findall(r"^  (?:-\w,)?--?([\w-]+)", usage, re.M)}


@pytest.mark.parametrize("name", COMMANDS)
def test_python_has_every_option(name):
    options = options_of(name)
    exempt = {"help", "format", *PRINTING.get(name, ()), *FILES.get(name, ())}
    assert exempt <= options
    assert options - exempt - inspect.signature(getattr(etlens, name)).parameters.keys() == set()


def test_max_steps_ends_a_call():
    call = inputs("mlp")
    for attempt in (
        lambda: etlens.load(MLP, max_steps=2)(*call),
        lambda: etlens.compile(MLP / "model.pt2", max_steps=2)(*call),
        lambda: etlens.run(MLP, input=call, max_steps=2),
    ):
        with pytest.raises(etlens.Error, match="max-steps"):
            attempt()
    assert_close(etlens.load(MLP, max_steps=100)(*call), expected("mlp")[0])


def test_compile_writes_what_the_command_does(tmp_path):
    names = {"output": "model.pte", "record": "model.etrecord", "weights": "model.ptd"}
    flags = [f"--{option}={tmp_path / name}" for option, name in names.items()]
    printed = etlens_json("compile", MLP / "model.pt2", *flags, "--dump-after", "decompose")
    paths = {option: tmp_path / f"python-{name}" for option, name in names.items()}
    program = etlens.compile(MLP / "model.pt2", **paths, dump_after="decompose")
    assert program.dump == printed["dump"]
    for option, name in names.items():
        assert paths[option].read_bytes() == (tmp_path / name).read_bytes()
    with pytest.raises(etlens.Error, match="Did you mean decompose"):
        etlens.compile(MLP / "model.pt2", dump_after="decompos")
    with pytest.raises(etlens.Error, match="only with a program"):
        etlens.compile(MLP / "model.pt2", record=tmp_path / "alone.etrecord")


def test_compile_takes_a_target_and_a_release(tmp_path):
    source, flags = MODELS / "several_results/model.pt2", ["--target=xnnpack", "-o", tmp_path / "a"]
    assert etlens.compile(source, target="xnnpack").compilation.runtime_version == "1.1"
    program = etlens.compile(source, target="xnnpack", runtime_version="1.0")
    flags.append("--runtime-version=1.0")
    assert str(program.compilation) == command("compile", source, *flags).stdout
    assert program.buffer == (tmp_path / "a").read_bytes()
    (method,) = program.compilation.methods
    assert method.delegate_calls > 0
    assert "aten.sin.default" in [each.op for each in method.undelegated]
    assert len(etlens.doctor(program).undelegated) == len(method.undelegated)
    assert etlens.load(program.buffer).compilation is None
    with pytest.raises(etlens.Error, match="Did you mean xnnpack"):
        etlens.compile(source, target="xnpack")


def test_run_takes_inputs_in_each_form():
    (array,), folder = inputs("mlp"), MLP / "io/0"
    for given in (
        {"input": [array]},
        {"input": [array.tolist()]},
        {"input": [folder / "input_0.npy"]},
        {"inputs": [folder]},
        {"inputs": [[array]]},
        {"call": [("forward", [array])]},
    ):
        result = etlens.run(MLP, **given)
        assert result.inputs == "given"
        assert_close(result.outputs[0][0], expected("mlp")[0])
    with pytest.raises(etlens.Error, match="cannot be mixed"):
        etlens.run(MLP, inputs=[folder], call=[("forward", folder)])


def test_run_writes_outputs_and_a_trace(tmp_path):
    files = {"trace": tmp_path / "run.etdp", "values": tmp_path / "run.bin"}
    result = etlens.run(MLP, seed=7, repeat=2, output_dir=tmp_path, mode="plain", **files)
    assert (result.seed, result.mode) == (7, "plain") and "random" in result.notes[0]
    assert_close(np.load(tmp_path / "0/output_0.npy"), result.outputs[0][0])
    assert not np.allclose(etlens.run(MLP, seed=8).outputs[0][0], result.outputs[0][0])
    assert etlens.inspect(files["trace"]).profiles[0]["calls"] == 3
    assert etlens.compare(tmp_path, MLP / "model.etrecord").ok


def test_run_warns_of_an_unsound_plan():
    with pytest.warns(RuntimeWarning, match="memory plan of forward is unsound"):
        assert etlens.run(FAULTS / "overwritten/model.pte").mode == "faithful"


def test_a_bundle_is_made_and_run(tmp_path):
    path = tmp_path / "model.bpte"
    wrong = etlens.TestCase(inputs("mlp"), [expected("mlp")[0] + 1])
    etlens.bundle(MLP / "model.pte", inputs=[MLP / "io/0", wrong], output=path)
    result = etlens.run(path)
    assert not result.ok and [case.passed for case in result.test_cases] == [True, False]
    assert etlens.run(path, atol=2).ok
    etlens.bundle(TWO_METHODS, call=[("decode", TWO_METHODS / "io/1")], output=path)
    assert [case.method for case in etlens.run(path).test_cases] == ["decode"]


def test_inspect_says_what_the_command_does(tmp_path):
    options = {"by": "op", "module": "layer1", "skip": 1, "source_unit": "us", "unit": "ns"}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    result = etlens.inspect(MLP, **options, tsv_path=tmp_path / "python.tsv")
    printed = etlens_json("inspect", MLP, *flags, "--tsv_path", tmp_path / "command.tsv")
    assert (result.unit, result.profiles) == ("ns", printed["profiles"])
    assert result.profiles[0]["rows"] and result.profiles != etlens.inspect(MLP).profiles
    assert (tmp_path / "python.tsv").read_text() == (tmp_path / "command.tsv").read_text()
    with pytest.raises(etlens.Error, match="Did you mean module"):
        etlens.inspect(MLP, by="modul")


def test_kernels_choose_the_reference():
    folder, errors = MODELS / "transformer", {}
    for kernels in "plain", "tuned":
        errors[kernels] = [
            row.max_abs_error for row in etlens.compare(folder, kernels=kernels).rows
        ]
        rows = etlens_json("compare", folder, "--kernels", kernels)["rows"]
        assert errors[kernels] == [row["max_abs_error"] for row in rows]
    assert errors["plain"] != errors["tuned"]


def test_plan_takes_an_alignment_and_a_method():
    (usual,), (aligned,) = etlens.plan(MLP).methods, etlens.plan(MLP, alignment=4096).methods
    assert usual.arena_bytes < 4096 <= aligned.arena_bytes
    with pytest.raises(etlens.Error, match="power of two"):
        etlens.plan(MLP, alignment=24)
    assert [each.name for each in etlens.plan(TWO_METHODS, method="decode").methods] == ["decode"]


def test_plan_takes_a_csv(tmp_path):
    table = b"id,lower,upper,size\na,0,2,8\nb,2,3,8\n"
    assert etlens.plan(table, output=tmp_path / "placed.csv").methods[0].arena_bytes == 8
    assert (tmp_path / "placed.csv").read_text().endswith("b,2,3,8,0\n")


def test_the_source_unit_scales_times(tmp_path):
    def latency(**options):
        return etlens.diff(MLP, MLP, **options).methods[0].latency.old

    assert latency(source_unit="us") == pytest.approx(1000 * latency())
    command("report", MLP, "--source-unit", "us", "-o", tmp_path / "report.html")
    page = etlens.report(MLP, source_unit="us").html
    assert page == (tmp_path / "report.html").read_text() != etlens.report(MLP).html
    assert str(etlens.doctor(MLP, source_unit="us")) != str(etlens.doctor(MLP))


def test_doctor_reads_the_inputs(tmp_path):
    with pytest.raises(etlens.Error, match="holds no inputs"):
        etlens.doctor(MLP, inputs=[tmp_path])


@pytest.mark.parametrize("to", ["perfetto", "chrome", "model-explorer", "dot"])
def test_export_writes_what_the_command_does(to, tmp_path):
    paths = etlens.export(MLP, to=to, output=tmp_path / "out.json")
    ours = {str(path): path.read_bytes() for path in paths}
    printed = etlens_json("export", MLP, "--to", to, "-o", tmp_path / "out.json")
    assert [each["path"] for each in printed["files"]] == [*ours]
    assert [path.read_bytes() for path in paths] == [*ours.values()]


def test_view_shows_the_report(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    view = etlens.view(TWO_METHODS, method="decode", no_browser=True)
    (page,) = tmp_path.glob("*/report.html")
    assert view.url == page.as_uri()
    assert page.read_text() == etlens.report(TWO_METHODS, method="decode").html
    assert page.read_text() != etlens.report(TWO_METHODS).html


def test_show_and_operators_say_what_the_commands_do():
    shown = etlens.show(MLP / "model.pte", memory=True, instruction=1)
    printed = command("show", MLP / "model.pte", "--memory", "--instruction=1", "--format=json")
    assert shown.contents == json.loads(printed.stdout) != etlens.show(MLP / "model.pte").contents
    assert [vars(each) for each in etlens.operators()] == etlens_json("operators")["operators"]


def test_what_the_command_refuses_python_refuses_too():
    with pytest.raises(etlens.Error, match="a tolerance must be"):
        etlens.compare(MODELS / "mlp", rtol=-1)
    with pytest.raises(etlens.Error, match="no model to compile"):
        etlens.compile({})


def test_programs_in_memory_run_on_executorch(monkeypatch):
    monkeypatch.setenv("PATH", PATH)
    program, call = etlens.compile(MLP / "model.pt2", values=True), inputs("mlp")
    program(*call)  # Its own trace must not be taken for the device's.
    result = etlens.run(program, input=call, on="executorch")
    assert (result.runtime, result.sent_bytes) == ("executorch 1.6.0", 0)
    assert_close(result.outputs[0][0], expected("mlp")[0])
    assert "executorch 1.6.0" in str(etlens.compare(program, inputs=[call], on="executorch"))
    changes = etlens.diff(program, program, inputs=[call], on="executorch", threads=1)
    assert changes.methods[0].latency.turns["rounds"] >= 10
