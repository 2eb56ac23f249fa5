"""Upstream's runtime runs what `etlens compare --reduce` writes."""

import pytest
from comparing import trace_and_record
from executorch.extension.pybindings import portable_lib
from harness import FAULTS, MODELS, etlens, etlens_json

from delegates import WRONG_WEIGHTS, name_of, nodes_of

pytestmark = pytest.mark.filterwarnings("ignore")


def reduced(folder, *arguments):
    etlens("compare", *arguments, "--reduce", folder / "bug.bpte", status=1)
    return portable_lib._load_bundled_program_from_buffer((folder / "bug.bpte").read_bytes())


def verify(bundle, atol=1e-5):
    return bundle.verify_result_with_bundled_expected_output("forward", 0, 1e-4, atol)


def assert_wrong_numbers(bundle):
    assert verify(bundle, atol=1)  # It runs, so the failure below is one of numbers.
    with pytest.raises(RuntimeError, match="verification failed"):
        verify(bundle)


def method_in(folder):
    (method,) = etlens_json("show", folder / "bug.bpte")["methods"]
    return method


@pytest.mark.parametrize("name", ["wrong_middle_weight", "wrong_after_unknown"])
def test_a_wrong_weight_fails_there_too(name, tmp_path):
    assert_wrong_numbers(reduced(tmp_path, FAULTS / name))


@pytest.mark.parametrize("case", [FAULTS / "hidden_overflow", MODELS / "nan"], ids=["inf", "nan"])
def test_a_nan_or_inf_that_the_reference_makes_too_is_reproduced(case, tmp_path):
    (result,) = verify(reduced(tmp_path, case))
    assert not result.isfinite().all()


@pytest.mark.parametrize("case", [FAULTS / "wrong_delegated_weight", *WRONG_WEIGHTS], ids=name_of)
def test_a_node_of_a_delegate_call_keeps_its_weights(case, tmp_path):
    bundle = reduced(tmp_path, case, "--inputs", case / "io/0")
    # The message shows that it ran. A wide tolerance cannot, as upstream has none for integers.
    with pytest.raises(RuntimeError, match="output data mismatched"):
        verify(bundle)
    assert method_in(tmp_path)["backends"] == ["XnnpackBackend"]
    kinds = [node["kind"] for node in nodes_of(tmp_path / "bug.bpte")]
    assert len(kinds) - kinds.count("Convert") == 1


@pytest.mark.parametrize("name", ["wrong_middle_weight", "wrong_delegated_weight"])
def test_without_the_program_the_records_sound_weights_pass(name, tmp_path):
    case = FAULTS / name
    assert verify(reduced(tmp_path, *trace_and_record(case), "--inputs", case / "io/0"))
    assert method_in(tmp_path)["backends"] == []


@pytest.mark.parametrize("has_program", [True, False], ids=["sliced", "compiled"])
@pytest.mark.parametrize("name", ["channels_last", "cnn", "transformer", "external_weights"])
def test_mere_rounding_is_reduced_to_a_bundle_that_passes(name, has_program, tmp_path):
    """With no tolerance at all, some operator of a sound model diverges."""
    case = MODELS / name
    files = [case] if has_program else trace_and_record(case)
    assert verify(reduced(tmp_path, *files, "--inputs", case / "io/0", "--atol", 0))
