"""Checks in one line that a model survives export, compilation and the runtime. It needs torch."""

from etlens.testing.checking import Mismatch, check

__all__ = ["Mismatch", "check"]
