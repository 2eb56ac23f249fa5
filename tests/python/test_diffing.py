"""`etlens.diff`, held against the command."""

import etlens
import pytest
from harness import FIXTURES
from harness import etlens as command

BASE = FIXTURES / "builds" / "base"
INSERTED = BASE.with_name("inserted")


def test_diff_gives_what_the_command_prints():
    result = etlens.diff(BASE, INSERTED, max_size="+1%", max_arena=1 << 20)
    assert not result.ok
    assert [check.status for check in result.budgets] == ["exceeded", "met"]
    assert [(change.kind, change.modules) for change in result.methods[0].changes] == [
        ("inserted", ["1"])
    ]
    arguments = ["diff", BASE, INSERTED, "--max-size", "+1%", "--max-arena", 1 << 20]
    assert str(result) == command(*arguments, status=1).stdout
    assert result.markdown == command(*arguments, "--format", "markdown", status=1).stdout


def test_a_build_may_be_a_program_or_a_list_of_files():
    program = BASE / "model.pte"
    assert etlens.diff(etlens.load(program), program.read_bytes(), max_size="+0%").ok
    again = [program, BASE / "model.etrecord", BASE.with_name("base_again.etdp")]
    assert etlens.diff(BASE, again, noise=100).methods[0].latency.verdict == "within_noise"
    with pytest.raises(etlens.Error, match="needs a trace"):
        etlens.diff(program, program, max_latency="+5%")


def test_a_budget_that_cannot_be_judged_is_not_ok():
    program = FIXTURES / "models" / "external_weights" / "model.pte"
    result = etlens.diff(program, program, max_size="1MB")
    assert not result.ok and result.weights is None
    assert "were not given" in result.budgets[0].reason


def test_changed_weights():
    changed = etlens.diff(BASE, BASE.with_name("wider")).weights
    assert {(weight.module, weight.nan_count) for weight in changed} >= {("0", 0), ("2", 0)}


@pytest.mark.parametrize("budget", ["max_size", "max_arena", "max_latency"])
def test_an_empty_budget_is_refused(budget):
    with pytest.raises(etlens.Error, match="'' is not a budget"):
        etlens.diff(BASE, BASE, **{budget: ""})
