"""Upstream's runtime runs what `etlens compare --reduce` writes."""

import pytest
from comparing import FAULTS
from executorch.extension.pybindings import portable_lib
from harness import MODELS, etlens

pytestmark = pytest.mark.filterwarnings("ignore")


def reduced(case, folder):
    etlens("compare", case, "--reduce", folder / "bug.bpte", status=1)
    return portable_lib._load_bundled_program_from_buffer((folder / "bug.bpte").read_bytes())


def verify(bundle, atol=1e-5):
    return bundle.verify_result_with_bundled_expected_output("forward", 0, 1e-4, atol)


@pytest.mark.parametrize("name", ["wrong_middle_weight", "wrong_after_unknown"])
def test_a_wrong_weight_fails_there_too(name, tmp_path):
    bundle = reduced(FAULTS / name, tmp_path)
    assert verify(bundle, atol=1)  # It runs, so the failure below is one of numbers.
    with pytest.raises(RuntimeError, match="verification failed"):
        verify(bundle)


@pytest.mark.parametrize("case", [FAULTS / "hidden_overflow", MODELS / "nan"], ids=["inf", "nan"])
def test_a_nan_or_inf_that_the_reference_makes_too_is_reproduced(case, tmp_path):
    (result,) = verify(reduced(case, tmp_path))
    assert not result.isfinite().all()
