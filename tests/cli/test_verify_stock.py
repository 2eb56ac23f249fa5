"""What `verify` says of running a program on ExecuTorch's own runtime."""

import flatbuffers
import pytest
from dump_builder import write_flatbuffer
from harness import FAULTS, MODELS, XNNPACK, etlens, etlens_json


@pytest.mark.parametrize(
    ("case", "libraries"),
    [
        (MODELS / "mlp", ["portable"]),
        (FAULTS / "int8", ["portable", "quantized"]),
        (XNNPACK / "unary", []),
    ],
)
def test_the_kernel_libraries_that_a_program_needs(case, libraries):
    assert etlens_json("verify", case / "model.pte")["kernel_libraries"] == libraries
    assert (
        f"to link: {', '.join(libraries) or 'none'}." in etlens("verify", case / "model.pte").stdout
    )


def test_constants_that_are_inline(tmp_path):
    program = write_flatbuffer(tmp_path / "old.pte", {2: ("tables", [{}])}, b"ET12")
    (problem,) = etlens_json("verify", program, status=1)["problems"]
    assert (problem["kind"], problem["method"]) == ("inline_constants", None)
    assert "will not load" in problem["message"]


def program_of_tables(path, count):
    """The root, the table of constants, and empty segments."""
    builder = flatbuffers.Builder()
    builder.StartObject(0)
    segment = builder.EndObject()
    builder.StartVector(4, count - 2, 4)
    for _ in range(count - 2):
        builder.PrependUOffsetTRelative(segment)
    segments = builder.EndVector()
    builder.StartVector(8, 1, 8)
    builder.PrependUint64(0)
    offsets = builder.EndVector()
    builder.StartObject(2)
    builder.PrependUOffsetTRelativeSlot(1, offsets, 0)
    constants = builder.EndObject()
    builder.StartObject(6)
    builder.PrependUOffsetTRelativeSlot(4, segments, 0)
    builder.PrependUOffsetTRelativeSlot(5, constants, 0)
    builder.Finish(builder.EndObject(), b"ET12")
    path.write_bytes(builder.Output())
    return path


@pytest.mark.parametrize(("count", "kinds"), [(1_000_000, []), (1_000_001, ["too_many_tables"])])
def test_the_limit_on_tables(count, kinds, tmp_path):
    warnings = etlens_json("verify", program_of_tables(tmp_path / "a.pte", count))["warnings"]
    assert [warning["kind"] for warning in warnings] == kinds
