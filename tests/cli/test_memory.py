"""`verify`, and `plan` on programs."""

import json
import shutil
import subprocess

import pytest
from fixture_calls import assert_outputs_match, call_folders, independent_calls, with_inputs
from harness import BUILD, MODELS, UNSOUND_PLANS, etlens, etlens_json, real_files, short_name
from pte_editor import PteEditor
from upstream_runner import trace_on_upstream

OVERLAPPING = [name for name in UNSOUND_PLANS if name != "view_of_cond"]
SOUND = [path for path in real_files("*.pte") if path.parent.name not in UNSOUND_PLANS]
# Upstream's runtime cannot run these, or they are made to differ from PyTorch.
NOT_COMPARABLE = (
    "nonzero",
    "bad_",
    "wrong_layer",
    "alpha_dropped",
    "16_logged",
    "two_m",
    "encode_",
)
RUNNABLE = [
    path.parent
    for path in real_files("model.pte")
    if not any(part in path.parent.name for part in NOT_COMPARABLE)
]


def with_record(program):
    return [program, *program.parent.glob("model.etrecord")]


def kinds(*files):
    return [problem["kind"] for problem in etlens_json("verify", *files, status=1)["problems"]]


def instructions(program):
    return etlens_json("show", program, "--memory")["methods"][0]["instructions"]


@pytest.mark.parametrize("program", SOUND, ids=short_name)
def test_a_sound_program_raises_no_alarm_and_never_grows(program, tmp_path):
    def problems(*files):
        return [found["kind"] for found in etlens_json("verify", *files, status=(0, 1))["problems"]]

    # Its plan is sound, but ExecuTorch 1.6 no longer loads such a file.
    expected = ["inline_constants"] if "inline_constants" in program.name else []
    for files in [program], with_record(program):
        assert problems(*files) == expected
    methods = etlens_json("plan", program, "-o", tmp_path / "new.pte")["methods"]
    for method in methods:
        assert method["lower_bound_bytes"] <= method["arena_bytes"] <= method["arena_bytes_before"]
        assert method["arena_bytes"] <= 1.01 * method["lower_bound_bytes"]
    assert problems(tmp_path / "new.pte", *with_record(program)[1:]) == expected

    before, after = (
        etlens_json("show", path)["methods"] for path in (program, tmp_path / "new.pte")
    )
    for old, new, planned in zip(before, after, methods, strict=True):
        assert new["instructions"] == old["instructions"]
        assert new["arena_bytes"] == planned["arena_bytes"]


@pytest.mark.parametrize("case", RUNNABLE, ids=short_name)
def test_a_new_plan_gives_pytorchs_outputs_on_upstreams_runtime(case, tmp_path):
    etlens("plan", case / "model.pte", "-o", tmp_path / "new.pte")
    weights = [word for path in case.glob("*.ptd") for word in ("--weights", path)]
    for number, folder in enumerate(independent_calls(case)):
        flags = "--output-dir", tmp_path / str(number), *weights
        trace_on_upstream(case, tmp_path, *flags, call=number, program=tmp_path / "new.pte")
        assert_outputs_match(tmp_path / str(number) / "0", folder)


def test_state_survives_a_new_plan(tmp_path):
    for case in MODELS / "stateful", *real_files("kv_cache"):
        etlens("plan", case / "model.pte", "-o", tmp_path / "new.pte")
        calls = with_inputs(call_folders(case))
        etlens("run", tmp_path / "new.pte", "--mode", "faithful", *calls, "--output-dir", tmp_path)
        for number, folder in enumerate(call_folders(case)):
            assert_outputs_match(tmp_path / str(number), folder)


@pytest.mark.parametrize("case", [c for n in OVERLAPPING for c in real_files(n)], ids=short_name)
def test_an_overwritten_value_is_named_and_repaired(case, tmp_path):
    first = etlens_json("verify", case, status=1)["problems"][0]
    assert first["kind"] == "overlap"
    assert f"value {first['live_value']} (" in first["message"] and ".py:" in first["message"]
    for path in case.glob("case.json"):
        expected = json.loads(path.read_text())["right"]["collision"]
        assert first["instruction"] == expected.pop("overwriting_instruction")
        assert {key: first[key] for key in expected} == expected

    program = shutil.copyfile(case / "model.pte", tmp_path / "model.pte")
    assert not etlens_json("plan", program, "-o", program)["methods"][0]["was_sound"]
    etlens("verify", program, case / "model.etrecord")


def test_a_view_of_a_conds_result_misses_it():
    assert kinds(MODELS / "view_of_cond") == ["view"]


def test_damage_is_a_problem_and_not_an_error(tmp_path):
    def edited():
        return PteEditor(MODELS / "mlp/model.pte")

    assert set(kinds(edited().set_arena_size(16).save(tmp_path / "a"))) == {"bounds"}
    assert kinds(edited().set_argument(1, 1, 9999).save(tmp_path / "b")) == ["index"]


def test_a_record_shows_an_operand_that_is_not_the_graphs(tmp_path):
    case = MODELS / "mlp"
    listing = instructions(case / "model.pte")
    assert [step["op"] for step in listing[1:3]] == ["aten::addmm.out", "aten::relu.out"]
    stale = listing[0]["values"][-1]["value"]
    program = PteEditor(case / "model.pte").set_argument(2, 0, stale).save(tmp_path / "p")
    assert "operand" in kinds(program, case / "model.etrecord")


def test_a_record_shows_a_view_that_was_moved_off_its_base(tmp_path):
    case = MODELS / "transformer"
    listing = instructions(case / "model.pte")
    written = {step["values"][-1]["value"]: step for step in listing}
    view = next(
        value
        for step in listing
        for value in step["values"]
        if value.get("offset") and value["value"] not in written and step["op"] == "aten::addmm.out"
    )
    program = PteEditor(case / "model.pte").move(view["value"], 0).save(tmp_path / "p")
    assert "view" in kinds(program, case / "model.etrecord")
    etlens("plan", program, case / "model.etrecord", "-o", program)
    etlens(
        "run", program, "--inputs", case / "io/0", "--mode", "faithful", "--output-dir", tmp_path
    )
    assert_outputs_match(tmp_path / "0", case / "io/0")


def test_warnings(tmp_path):
    def warnings(program):
        return [warning["kind"] for warning in etlens_json("verify", program)["warnings"]]

    assert warnings(MODELS / "stateful/model.pte") == ["uninitialized_state"]
    assert warnings(MODELS / "scan/model.pte") == warnings(MODELS / "map/model.pte") == []
    renamed = (MODELS / "mlp/model.pte").read_bytes().replace(b"aten::relu", b"mine::relu")
    (tmp_path / "p").write_bytes(renamed)
    assert warnings(tmp_path / "p") == ["missing_operator"]


def test_the_peak_by_module_and_a_capacity(tmp_path):
    (method,) = etlens_json("plan", MODELS / "transformer")["methods"]
    (arena,) = method["arenas"]
    assert sum(tensor["bytes"] for tensor in arena["peak_tensors"]) == arena["lower_bound_bytes"]
    assert arena["peak_modules"][0]["module"].startswith("layers.0")
    etlens("plan", MODELS / "transformer", "--capacity", method["arena_bytes"])
    etlens("plan", MODELS / "transformer", "--capacity", 64, "-o", tmp_path / "no", status=1)
    assert not (tmp_path / "no").exists()


@pytest.mark.parametrize("command", ["plan", "verify", "show", "size"])
@pytest.mark.posix
def test_a_program_from_a_pipe(command):
    program = MODELS / "mlp/model.pte"
    piped = subprocess.run(
        [BUILD / "etlens", command, "/dev/stdin", "--format", "json"],
        input=program.read_bytes(),
        capture_output=True,
        check=True,
    )
    direct = etlens(command, program, "--format", "json").stdout
    assert piped.stdout.decode() == direct.replace(str(program), "/dev/stdin")
