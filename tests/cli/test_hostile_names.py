"""Names from files stay text, in every format of every command."""

import csv
import io
import json
import re

import pytest
from every_command import TABULAR, outcome_of, run_every_command
from harness import FIXTURES, MODELS, etlens
from hostile_names import MARKUP, METHOD, hostile, hostile_copy

CONTROL = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
NUMBER = re.compile(r"[-+](inf|nan|[\d.]+(e[-+]?\d+)?)")


def assert_stays_text(content, kind):
    text = content.decode()
    if kind == "html":
        assert MARKUP not in text and text.count("<script") == text.count("</script>")
    assert not CONTROL.search(text.replace("\t", "") if kind == "tsv" else text)
    if kind == "json" and text:
        json.loads(text)
    elif kind in ("csv", "tsv"):
        rows = list(csv.reader(io.StringIO(text), delimiter="," if kind == "csv" else "\t"))
        assert len(rows) == text.count("\n") and len({len(row) for row in rows}) <= 1
        for cell in (cell.strip() for row in rows for cell in row):
            assert not cell.startswith(tuple("=+-@")) or NUMBER.fullmatch(cell)
    elif kind == "markdown":
        assert all("|" not in span for span in re.findall("`[^`\n]*`", text))
        assert not re.search(f"{MARKUP}|`", re.sub("`[^`\n]*`", "", text))
    elif kind == "dot":
        assert not re.search('[<"&]', re.sub(r'"([^"\\\n&]|\\["\\n]|&amp;)*"', "", text))


def assert_outcome_stays_text(outcome):
    assert outcome.status in (0, 1, 2)
    assert_stays_text(outcome.stdout, outcome.format)
    assert_stays_text(outcome.stderr, "table")
    for line in outcome.stderr.splitlines():
        assert line.startswith((b"note: ", b"warning: ", b"error: "))
    for name, content in outcome.written.items():
        if (kind := name.rsplit(".")[-1]) in ("html", "json", "tsv", "dot"):
            assert_stays_text(content, kind)


def checked_outcomes(case, tmp_path, in_operators=False):
    folder = hostile_copy(FIXTURES / case, tmp_path, in_operators)
    other = FIXTURES / "builds" / "base"
    outcomes = run_every_command(folder, hostile_copy(other, tmp_path / "other"), tmp_path / "out")
    for outcome in outcomes:
        print(ascii(outcome.arguments))
        assert_outcome_stays_text(outcome)
    return outcomes


def printed(outcomes, format_name):
    return b"".join(each.stdout for each in outcomes if each.format == format_name).decode()


@pytest.mark.parametrize(
    "case",
    [
        "models/mlp",
        "builds/delegated",
        "builds/inserted",
        "faults/overwritten",
        "faults/wrong_middle_weight",
        "faults/int8_clipped",
        "ailments/transposed_weight",
    ],
)
@pytest.mark.posix
def test_a_build_that_works(case, tmp_path):
    outcomes = checked_outcomes(case, tmp_path)
    for name in "inspect", "size", "verify", "plan", "doctor", "diff", "report", "export", "run":
        assert all(each.status != 2 for each in outcomes if each.arguments[0] == name), name
    for kind in "module", "node", "weight", "source", "code", "folder":
        assert f"={kind}\\x1b[2J" in printed(outcomes, "table")
    assert "'=module\\x1b[2J" in printed(outcomes, "csv")
    assert "`=\\x1b<u>" in printed(outcomes, "markdown")
    assert json.dumps(METHOD) in printed(outcomes, "json")


@pytest.mark.posix
def test_operators_and_backends(tmp_path):
    outcomes = checked_outcomes("ailments/split", tmp_path, in_operators=True)
    for shown in "=operator\\x1b[2J", '@\\x1b<u>"`backend', '+\\x1b<u>"`|\\x0a\\x09layer':
        assert shown in printed(outcomes, "table")
    assert all(b"\\x1b<u>" in each.stderr for each in outcomes if each.arguments[0] == "run")


@pytest.mark.posix
def test_the_keys_of_a_file_of_weights(tmp_path):
    outcomes = checked_outcomes("models/external_weights", tmp_path)
    assert '=\\x1b<u>"|xxx' in printed(outcomes, "table")


@pytest.mark.posix
def test_an_operator_that_fails(tmp_path):
    outcomes = checked_outcomes("models/bad_index", tmp_path)
    assert all(b"=module\\x1b" in each.stderr for each in outcomes if each.arguments[0] == "run")


@pytest.mark.parametrize("format_name", TABULAR)
@pytest.mark.posix
def test_a_table_of_buffers(format_name, tmp_path):
    path = tmp_path / hostile("file", ".csv")
    with path.open("w", newline="") as stream:
        rows = [["id", "lower", "upper", "size", "=title"], [hostile("id"), 0, 1, 8, 5]]
        csv.writer(stream).writerows(rows)
    outcome = outcome_of(["plan", path], format_name, tmp_path / "out")
    assert outcome.status == 0 and b"[2J" in outcome.stdout
    assert_outcome_stays_text(outcome)


@pytest.mark.parametrize("words", [[], ["show"], ["show", "--method"], ["size", "--by"]])
def test_a_word_on_the_command_line(words):
    program = [MODELS / "mlp" / "model.pte"] if len(words) > 1 else []
    message = etlens(*words, hostile("word"), *program, status=2).stderr
    assert "=word\\x1b" in message
    assert_stays_text(message.encode(), "table")
