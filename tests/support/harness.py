"""Runs the binary, and finds the real files to run it on."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("ETLENS_BUILD", ROOT / "build"))
IS_WINDOWS = os.environ.get("ETLENS_PORT") == "windows"  # The command runs under Wine.
FIXTURES = ROOT / "tests" / "fixtures"
MODELS = FIXTURES / "models"
FAULTS = FIXTURES / "faults"
XNNPACK = FIXTURES / "xnnpack"
LLM = FIXTURES / "llm"
CORPUS = ROOT.parent / "shared" / "corpus"  # More real files, on machines that have them.

# The real cases whose memory plan gives wrong results.
UNSOUND_PLANS = ("two_conds", "view_of_cond", "cond_overwrite", "edited_plan")


# Its other folders hold files that are broken on purpose, or for backends that we cannot run.
CORPUS_FOLDERS = [CORPUS / name for name in ("faults", "models", "older", "planner", "public")]


def real_files(pattern):
    """Matches among the fixtures, and in the corpus if it is there."""
    return [path for root in (MODELS, *CORPUS_FOLDERS) for path in sorted(root.rglob(pattern))]


def short_name(path):
    return str(path).removeprefix(f"{MODELS}/").removeprefix(f"{CORPUS.parent}/")


def story_of(case):
    """The right answers for one of the corpus's faults. Other cases have none."""
    story = case / "case.json"
    return json.loads(story.read_text())["right"] if story.exists() else {}


def environment_with(changes):
    """Without the width that pytest's workers set, to which tables would be cut."""
    return {key: value for key, value in os.environ.items() if key != "COLUMNS"} | changes


def etlens(*arguments, status=0, env=None):
    result = subprocess.run(
        [BUILD / "etlens", *map(str, arguments)],
        capture_output=True,
        text=True,
        env=environment_with(env or {}),
    )
    allowed = status if isinstance(status, tuple) else (status,)
    assert result.returncode in allowed, result.stdout + result.stderr
    return result


def _refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def etlens_json(*arguments, status=0):
    output = etlens(*arguments, "--format", "json", status=status).stdout
    return json.loads(output, parse_constant=_refuse_constant)


def executions(*arguments):
    """The blocks of calls that `inspect` finds."""
    return [x for x in etlens_json("inspect", *arguments)["blocks"] if x["name"] == "Execute"]


def refusal(*arguments):
    """The one line with which the command fails."""
    result = etlens(*arguments, status=2)
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    return line
