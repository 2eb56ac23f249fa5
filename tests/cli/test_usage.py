"""Help, and what a mistyped name gets."""

import pytest
from harness import MODELS, etlens, refusal

TRANSFORMER = MODELS / "transformer"
TWO_METHODS = MODELS / "two_methods"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("insepct x", "there is no command called insepct. Did you mean inspect? See `etlens -"),
        ("insepct --help", "there is no command called insepct. Did you mean inspect? "),
        ("help insepct", "there is no command called insepct. Did you mean inspect? "),
        ("frobnicate", "there is no command called frobnicate. See `etlens --help`."),
        ("--verison", "etlens has no option --verison. Did you mean --version? "),
        ("--format json size x", "the command must come before --format. "),
        ("size x --fromat json", "size has no option --fromat. Did you mean --format? "),
        ("size x --fromat=json", "size has no option --fromat. Did you mean --format? "),
        ("size x -format json", "size has no option -format. Did you mean --format? "),
        ("size x --colour", "size has no option --colour. See `etlens size --help`."),
        ("run x --output_dir y", "Did you mean --output-dir? "),
        ("size x --by modul", "not one of kind, module, tensor, method. Did you mean module? See"),
        ("size x --top", "See `etlens size --help`."),
        ("operators conv", "operators takes no files, but was given conv. "),
    ],
)
def test_bad_usage_says_what_was_meant(words, message):
    assert message in refusal(*words.split())


@pytest.mark.parametrize("command", ["size", "verify", "plan"])
def test_an_export_in_place_of_a_program_is_sent_to_the_compiler(command):
    assert "`etlens compile` makes a program of it" in refusal(command, TRANSFORMER / "model.pt2")


def test_help_is_also_a_command():
    assert etlens("help").stdout == etlens("--help").stdout
    assert etlens("help", "run").stdout == etlens("run", "--help").stdout


def test_no_arguments_give_the_help_and_fail():
    assert etlens(status=2).stderr == etlens("--help").stdout


@pytest.mark.parametrize(
    "command",
    [
        "inspect",
        "compare",
        "doctor",
        "report",
        "view",
        "show",
        "size",
        "run",
        "verify",
        "plan",
        "export --to dot -o {}/out",
        "bundle --inputs {} -o {}/out",
    ],
)
def test_a_mistyped_method_gets_a_suggestion(command, tmp_path):
    words = [word.format(tmp_path) for word in command.split()]
    line = refusal(words[0], TWO_METHODS, *words[1:], "--method", "encod")
    assert "no method called encod. Did you mean encode? Choose one of: " in line


@pytest.mark.parametrize(
    "words",
    [
        ["diff", TWO_METHODS, TWO_METHODS],
        ["show", TWO_METHODS / "model.etrecord"],
        ["compile", TWO_METHODS / "model.etrecord", "--dump-after", "simplify"],
    ],
    ids=lambda words: words[0],
)
def test_a_mistyped_method_of_a_build_or_a_record_gets_a_suggestion(words):
    assert "Did you mean encode? " in refusal(*words, "--method", "encod")


def warning_for(module, *files):
    return etlens("inspect", *files, "--module", module, "--format", "csv").stderr


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        ("layers.0.atention", "Did you mean layers.0.attention?"),
        ("layer.0", "Did you mean layers.0?"),
        ("attention", "Did you mean layers.0.attention?"),
        ("atention.qkv", "Did you mean layers.0.attention.qkv?"),
        ("decoder", "`etlens inspect --by module` lists them."),
    ],
)
def test_a_mistyped_module_gets_a_suggestion(module, advice):
    expected = f"warning: No traced operator lies in a module called {module}. {advice}\n"
    assert warning_for(module, TRANSFORMER) == expected


@pytest.mark.parametrize("module", ["layers", "layers.0", "layers.0.attention.qkv"])
def test_a_traced_module_gets_no_warning(module):
    assert warning_for(module, TRANSFORMER) == ""


def test_a_module_that_was_folded_into_another_is_not_called_unknown():
    assert "norm has no time of its own" in warning_for("norm", MODELS / "cnn/xnnpack")


def test_a_module_needs_the_record():
    assert "the export's ETRecord" in warning_for("layers", TRANSFORMER / "run.etdp")
