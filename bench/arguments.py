"""What the benchmarks check before they start."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from artifacts import MODELS
from harness import ETLENS


def repeat_count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def model_name(text: str, names: Sequence[str] = MODELS) -> str:
    if text not in names:
        raise argparse.ArgumentTypeError(f"there is no {text}; choose from {', '.join(names)}")
    return text


def require_build(etlens: Path = ETLENS) -> None:
    if not etlens.exists():
        raise SystemExit(f"{etlens} does not exist; run ./dev build first")
