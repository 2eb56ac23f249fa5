"""What is around the quantizer: its options, samples, recipes, output and files."""

import json
import shutil

import numpy as np
import pytest
from harness import MODELS, etlens, etlens_json, refusal
from samples import random_calls, save_calls, token_calls

CNN = MODELS / "cnn/model.pt2"
TRANSFORMER = MODELS / "transformer/model.pt2"
TWO_METHODS = [f"{name}={MODELS}/two_methods/{name}.pt2" for name in ("encode", "decode")]
IMAGE = (1, 3, 8, 8)
INT8 = ("--quantize", "int8", "--calibrate", "samples")


@pytest.fixture(autouse=True)
def samples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_calls(tmp_path / "samples", random_calls(IMAGE))


def command(*flags, model=(CNN,)):
    return "compile", *model, "--target", "xnnpack", "-o", "model.pte", *flags


def report_of(*flags, status=0, **model):
    return etlens_json(*command(*flags, **model), status=status)["quantization"]


def program_of(*flags, **model):
    etlens(*command(*flags, **model))
    with open("model.pte", "rb") as file:
        return file.read()


def schemes_of(*flags, **model):
    return {layer["name"]: layer["scheme"] for layer in report_of(*flags, **model)["layers"]}


def test_the_report_is_that_of_the_program(tmp_path):
    report = report_of(*INT8)
    assert report["bytes"] == (tmp_path / "model.pte").stat().st_size
    assert (report["scheme"], report["judged_on"]) == ("int8", "held_out_samples")
    assert report["fitted_samples"] + report["judged_samples"] == 20
    assert {(each["module"], each["scheme"]) for each in report["layers"]} == {
        ("conv", "int8"),
        ("head", "int8"),
    }
    costs = [layer["cost_db"] for layer in report["layers"]]
    assert costs == sorted(costs, reverse=True) and costs[0] > 0

    calls = [each for number in range(20) for each in ("--inputs", f"samples/{number}")]
    outputs = {}
    for name, source in ("float", CNN), ("int8", "model.pte"):
        etlens("run", source, *calls, "--output-dir", name)
        outputs[name] = np.stack([np.load(f"{name}/{n}/output_0.npy") for n in range(20)])
    noise = np.square(outputs["int8"] - outputs["float"]).sum()
    snr_db = 10 * np.log10(np.square(outputs["float"]).sum() / noise)
    assert report["snr_db"] == pytest.approx(snr_db, abs=4)
    assert etlens_json(*command())["quantization"] is None


def test_the_text_says_what_it_cost():
    report, result = report_of(*INT8), etlens(*command(*INT8))
    assert result.stderr == ""
    for fact in (
        f"output SNR {report['snr_db']:.1f} dB",
        f"same top   {report['same_top']:.1%}",
        f"judged on  {report['judged_samples']} held-out samples",
        f"bytes      {report['bytes']:,}, which is",
        "budget     none",
        "layers     2 int8",
        f"With --keep-float {report['layers'][0]['name']},",
    ):
        assert fact in result.stdout
    assert "  KL " not in result.stdout
    assert "  KL " in etlens(*command(*INT8, "--max-kl", 1)).stdout


def test_a_default_budget_is_stated():
    flags = "--quantize", "auto", "--calibrate", "samples"
    budget = report_of(*flags)["budget"]
    assert budget["is_default"]
    assert (
        f"at least {budget['min_snr']:g} dB (the default): met" in etlens(*command(*flags)).stdout
    )
    assert "default" not in etlens(*command(*flags, "--min-snr", 20)).stdout


def test_without_samples_it_says_what_it_judged_on():
    assert "the export's example alone" in etlens(*command("--quantize", "f16")).stdout
    assert "--calibrate" in refusal(*command("--quantize", "int8"))


@pytest.mark.parametrize("budget", ["--min-snr=90", "--max-kl=0", "--max-size=0.1KB"])
def test_an_unmet_budget_writes_nothing(budget, tmp_path):
    (tmp_path / "model.pte").write_text("old")
    flags = *INT8, budget, "--record=model.etrecord", "--weights=model.ptd", "--save-recipe=r.json"
    report, result = report_of(*flags, status=1), etlens(*command(*flags), status=1)
    assert not report["meets_budget"] and "not met" in result.stdout
    assert f"{report['bytes']:,} bytes, with an SNR of {report['snr_db']:.2f} dB" in result.stderr
    assert ("--keep-float" in result.stdout) == ("size" not in budget)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.pte", "samples"]
    assert (tmp_path / "model.pte").read_text() == "old"


@pytest.mark.parametrize(
    ("text", "limit"), [("50000", 50_000), ("1.5MiB", 3 << 19), ("12 mb", 12e6), ("1e6", 1e6)]
)
def test_a_size_is_read_as_people_write_it(text, limit):
    assert report_of("--quantize", "f16", "--max-size", text)["budget"]["max_size"] == limit


@pytest.mark.parametrize(
    "budget",
    [
        *(f"--{name}={x}" for name in ("min-snr", "max-kl", "max-size") for x in ("nan", "-1")),
        *(f"--max-size={text}" for text in ("big", "+5%", "3 pages", "1e30")),
    ],
)
def test_a_senseless_budget_is_refused(budget):
    assert budget.partition("=")[0] in refusal(*command(*INT8, budget))


@pytest.mark.parametrize(
    "option",
    ["calibrate=samples", "min-snr=0", "max-kl=1", "max-size=9", "keep-float=a", "save-recipe=r"],
)
def test_an_option_without_effect_is_refused(option):
    name = option.partition("=")[0]
    assert f"--{name} has no effect" in refusal(*command(f"--{option}"))


def test_the_portable_target_is_refused():
    assert "Add --target xnnpack" in refusal("compile", CNN, "--quantize=f16", "-o", "model.pte")


def test_keep_float_may_be_repeated():
    flags = "--quantize=f16", "--keep-float=layers.0.attention", "--keep-float=classifier"
    schemes = schemes_of(*flags, model=[TRANSFORMER])
    kept = {name for name, scheme in schemes.items() if scheme == "float"}
    assert kept == {"layers.0.attention.qkv", "layers.0.attention.project", "classifier"}
    assert "haed" in refusal(*command(*INT8, "--keep-float", "haed"))


def test_the_dump_is_of_one_graph():
    dump = etlens_json(*command(*INT8, "--dump-after", "prepare_quantized"))["dump"]
    assert dump.count("after prepare_quantized") == 1 and "quantize_per_tensor" in dump


# Samples


def with_element(value):
    image = random_calls(IMAGE, 1, seed=1)[0][0]
    image.flat[5] = value
    return image


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (with_element(np.nan), "element 5 of input 0 is NaN"),
        (with_element(np.inf), "element 5 of input 0 is infinite"),
        (with_element(-np.inf), "element 5 of input 0 is infinite"),
        (np.zeros((3, 8, 8), "float32"), "expected f32[1, 3, 8, 8], but got f32[3, 8, 8]"),
        (np.zeros((1, 8, 8, 3), "float32"), "channels-last"),
        (np.zeros(IMAGE), "Convert it from float64 to float32"),
    ],
)
def test_a_bad_sample_is_named(array, cause):
    np.save("samples/17/input_0.npy", array)
    message = refusal(*command(*INT8))
    assert message.startswith("error: samples/17/input_0.npy: ") and cause in message


def test_a_mask_may_hold_minus_infinity(samples):
    """Its sample gets as far as the next one, which is at fault."""
    np.save(samples / "3/input_0.npy", np.where(with_element(1) > 0, 0, -np.inf).astype("float32"))
    np.save(samples / "4/input_0.npy", with_element(np.nan))
    assert refusal(*command(*INT8)).startswith("error: samples/4/")


def test_a_sample_must_keep_the_exports_rules(tmp_path):
    save_calls(tmp_path / "rows", random_calls((3, 4), 2) + random_calls((9, 4), 1))
    flags = "--quantize=f16", "--calibrate=rows"
    message = refusal(*command(*flags, model=[MODELS / "dynamic/model.pt2"]))
    assert "rows/2/input_0.npy" in message and "over its bound" in message


def test_a_sample_that_the_model_refuses_is_named(tmp_path):
    save_calls(tmp_path / "tokens", [*token_calls(), (np.full(8, 32),)])
    flags = "--quantize=int8-dynamic", "--calibrate=tokens"
    assert "tokens/24" in refusal(*command(*flags, model=[TRANSFORMER]))


def test_a_bad_folder_is_named(samples, tmp_path):
    def message(folder):
        return refusal(*command("--quantize", "int8", "--calibrate", folder))

    assert "absent: cannot list it" in message("absent")
    assert "Pass a folder" in message("samples/0/input_0.npy")
    assert "names no folder" in message("forward=")
    (tmp_path / "loose").mkdir()
    np.save("loose/cat.npy", with_element(0))
    assert "loose: it holds no inputs" in message("loose")
    shutil.copy(samples / "5/input_0.npy", samples / "5/input_1.npy")
    assert "samples/5: forward expects 1 input" in message("samples")
    (samples / "5/input_0.npy").unlink()
    assert "samples/5: it has no input_0.npy" in message("samples")
    (samples / "99").mkdir()
    assert "samples/99: it holds no inputs" in message("samples")


def test_the_same_calls_give_the_same_program_however_they_are_saved(tmp_path):
    expected = program_of(*INT8)
    one_by_one = [f"--calibrate=samples/{number}" for number in range(20)]
    assert program_of("--quantize=int8", *one_by_one) == expected

    messy = tmp_path / "batch=1"
    save_calls(messy, [(np.asfortranarray(image),) for (image,) in random_calls(IMAGE)])
    for number in range(10):
        (messy / str(number)).rename(messy / f"0{number}")
    for name in ".ipynb_checkpoints", "__MACOSX":
        (messy / name).mkdir()
    for name in ".DS_Store", "labels.txt", "03/._input_0.npy", "03/expected_0.npy":
        (messy / name).write_text("stray")
    assert program_of("--quantize=int8", "--calibrate", f"{messy.name}/") == expected


def test_few_or_repeated_samples_get_a_warning(samples):
    twice = *INT8, "--calibrate", "samples/3"
    assert report_of(*twice)["repeated_samples"] == 1
    assert "warning: Left out 1 of the 21 samples" in etlens(*command(*twice)).stderr
    for number in range(15, 20):
        shutil.rmtree(samples / str(number))
    assert "warning: With only 15 distinct samples" in etlens(*command(*twice)).stderr
    assert "sample" in refusal(*command("--quantize=int8", "--calibrate=samples/0"))


def test_each_method_has_its_own_samples(tmp_path):
    save_calls(tmp_path / "wide", random_calls((1, 8)))
    save_calls(tmp_path / "narrow", random_calls((1, 2)))
    flags = "--quantize=int8", "--calibrate=encode=wide", "--calibrate=decode=narrow"
    assert list(schemes_of(*flags, model=TWO_METHODS).values()) == ["int8", "int8"]
    for folder, remedy in ("wide", "METHOD=DIR"), ("encod=wide", "Did you mean encode"):
        assert remedy in refusal(*command(flags[0], "--calibrate", folder, model=TWO_METHODS))


# Recipes


@pytest.mark.parametrize(
    "flags",
    [
        *(["--quantize", scheme] for scheme in ("f16", "int8", "int8-dynamic", "int4", "auto")),
        ["--quantize=int8", "--keep-float=classifier"],
        ["--quantize=auto", "--min-snr=10"],
        ["--quantize=auto", "--min-snr=50"],
    ],
    ids=" ".join,
)
def test_a_saved_recipe_gives_the_same_bytes(flags, tmp_path):
    calibrate = "--calibrate", save_calls(tmp_path / "tokens", token_calls())
    expected = program_of(*flags, *calibrate, "--save-recipe=r.json", model=[TRANSFORMER])
    saved = json.loads((tmp_path / "r.json").read_text())
    again = "--recipe=r.json", "--save-recipe=r.json", *calibrate
    assert program_of(*again, model=[TRANSFORMER]) == expected
    assert json.loads((tmp_path / "r.json").read_text())["layers"] == saved["layers"]


def test_a_recipe_can_be_edited(tmp_path):
    etlens(*command(*INT8, "--save-recipe=r.json"))
    recipe = json.loads((tmp_path / "r.json").read_text())
    assert recipe == {"version": 1, "scheme": "int8", "layers": {"conv": "int8", "head": "int8"}}
    (tmp_path / "r.json").write_text(json.dumps(recipe | {"layers": {"head": "float"}}))
    flags = "--recipe=r.json", "--calibrate=samples"
    assert schemes_of(*flags) == {"conv": "int8", "head": "float"}
    assert schemes_of(*flags, "--quantize=f16") == {"conv": "f16", "head": "float"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_recipe_may_be_saved_on_windows(encoding, tmp_path):
    text = '{\r\n\t"scheme": "float",\r\n\t"layers": {"head": "f16"}\r\n}\r\n'
    (tmp_path / "r.json").write_bytes(text.encode(encoding))
    assert schemes_of("--recipe=r.json") == {"conv": "float", "head": "f16"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "JSON is damaged"),
        ('{\n"scheme": "f16",\n}', "in line 3"),
        ("[]", "should have an object"),
        ("{}", "no scheme"),
        ('{"version": 2, "scheme": "f16"}', "version 2"),
        ('{"scheme": "f16", "layer": {}}', "Did you mean layers"),
        ('{"scheme": "fp16"}', "Did you mean f16"),
        ('{"scheme": "f16", "layers": {"head": "auto"}}', "the scheme of head: auto is not"),
        ('{"scheme": "f16", "layers": {"head": 8}}', "a string at head"),
        ('{"scheme": "f16", "layers": {"head": "f16", "head": "int4"}}', "head twice"),
        ('{"scheme": "f16", "layers": {"haed": "f16"}}', "haed"),
    ],
)
def test_a_bad_recipe_is_refused(text, cause, tmp_path):
    (tmp_path / "r.json").write_text(text)
    message = refusal(*command("--recipe=r.json"))
    assert message.startswith("error: r.json: ") and cause in message


# Files


@pytest.mark.parametrize(
    "output",
    [
        "--record=r.json",
        "--weights=samples/4/input_0.npy",
        "--save-recipe=samples/4/input_0.npy",
        "--save-recipe=model.pt2",
        "--save-recipe=./model.pte",
        "--save-recipe=absent/r.json",
        "--save-recipe=samples",
    ],
)
def test_a_bad_output_leaves_every_file_as_it_was(output, tmp_path):
    def contents():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    shutil.copy(CNN, "model.pt2")
    (tmp_path / "r.json").write_text('{"scheme": "int8"}')
    before = contents()
    refusal(*command("--recipe=r.json", "--calibrate=samples", output, model=["model.pt2"]))
    assert contents() == before
