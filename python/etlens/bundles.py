"""The test cases of a bundled program."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class TestCase:
    """One call's flat inputs, and the outputs that it should give."""

    __test__ = False  # For pytest, which goes by the name.

    inputs: Sequence[Any]
    expected: Sequence[Any]
    method: str | None = None


@dataclass(frozen=True)
class TestResult:
    """What a test case gave."""

    __test__ = False

    case: TestCase
    outputs: Sequence[Any]
    problem: str | None
    """The first output that differs, and its worst element."""

    @property
    def passed(self) -> bool:
        return self.problem is None
