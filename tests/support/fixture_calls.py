"""The fixtures' inputs and outputs, as arrays."""

import numpy as np
from harness import MODELS, inputs_of

FAULTS = MODELS.parent / "faults"


def inputs(name, call=0, root=MODELS):
    return [np.load(path) for path in inputs_of(root / name / "io" / str(call))]


def expected(name, call=0):
    return [np.load(path) for path in sorted((MODELS / name).glob(f"io/{call}/expected_*.npy"))]


def assert_close(found, wanted):
    np.testing.assert_allclose(found, wanted, 1e-4, 1e-4, strict=True)
