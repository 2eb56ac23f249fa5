"""What the benchmarks check before they start."""

import argparse

from artifacts import MODELS
from harness import ETLENS


def repeat_count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def model_name(text: str) -> str:
    if text not in MODELS:
        raise argparse.ArgumentTypeError(f"there is no {text}; choose from {', '.join(MODELS)}")
    return text


def require_build() -> None:
    if not ETLENS.exists():
        raise SystemExit(f"{ETLENS} does not exist; run ./dev build first")
