"""From a module to a data frame. Compiler, runtime and Inspector are each ours or upstream's."""

import functools

import etlens
import pytest
import torch
from executorch import devtools, exir
from executorch.devtools.bundled_program.config import MethodTestCase, MethodTestSuite
from executorch.devtools.bundled_program.serialize import (
    serialize_from_bundled_program_to_flatbuffer,
)
from executorch.extension.pybindings import portable_lib
from executorch.runtime import Runtime
from model_zoo import fixture_models

pytestmark = pytest.mark.filterwarnings("ignore")

SIDES = ["ours", "upstream"]
INSPECTORS = {"ours": etlens.Inspector, "upstream": devtools.Inspector}
CALLS = 3

torch.manual_seed(0)
MODEL, X = fixture_models.Mlp().eval(), torch.randn(2, 8)
EXPECTED = MODEL(X).detach()


@functools.cache
def lowered_by_upstream():
    return exir.to_edge(torch.export.export(MODEL, (X,)), generate_etrecord=True).to_executorch()


def compile_into(folder, compiler):
    program, record = folder / "model.pte", folder / "model.etrecord"
    if compiler == "ours":
        etlens.compile(torch.export.export(MODEL, (X,))).save(program, record)
    else:
        program.write_bytes(lowered_by_upstream().buffer)
        lowered_by_upstream().get_etrecord().save(str(record))


def trace_in(folder, runtime):
    files = str(folder / "run.etdp"), str(folder / "run.bin")
    if runtime == "ours":
        program = etlens.load(folder / "model.pte", values=True)
        outputs = [program(X) for _ in range(CALLS)]
        program.write_trace(*files)
    else:
        program = Runtime.get().load_program(
            folder / "model.pte", enable_etdump=True, debug_buffer_size=1 << 16
        )
        method = program.load_method("forward")
        outputs = [method.execute([X])[0].clone() for _ in range(CALLS)]
        program.write_etdump_result_to_file(*files)
    torch.testing.assert_close(outputs, [EXPECTED] * CALLS)


def assert_frame_describes_the_model(folder, inspector):
    inspector = INSPECTORS[inspector](
        etdump_path=str(folder / "run.etdp"),
        etrecord=str(folder / "model.etrecord"),
        debug_buffer_path=str(folder / "run.bin"),
    )
    frame = inspector.to_dataframe()
    frame = frame[frame.event_block_name == "Execute"]
    assert list(frame.event_name).count("Method::execute") == 1
    assert all(len(times) == CALLS for times in frame.raw)
    assert (frame["min (ms)"] <= frame["p50 (ms)"]).all() and (frame["max (ms)"] > 0).any()
    assert not frame.is_delegated_op.any()

    kernels = frame[frame.event_name.str.startswith("native_call_")]
    layers = []
    for row in kernels.itertuples():
        assert row.event_name.removeprefix("native_call_").split(".")[0] in str(row.op_types)
        (layer,) = {list(stack)[-1].split("_")[-1] for stack in row.module_hierarchy.values()}
        assert all(f"self.{layer}(" in stack for stack in row.stack_traces.values())
        layers.append(layer)
    assert list(dict.fromkeys(layers)) == ["layer1", "activation", "layer10"]
    torch.testing.assert_close(inspector.event_blocks[-1].run_output, [EXPECTED])


@pytest.mark.parametrize("inspector", SIDES, ids="inspector {}".format)
@pytest.mark.parametrize("runtime", SIDES, ids="runtime {}".format)
@pytest.mark.parametrize("compiler", SIDES, ids="compiler {}".format)
def test_the_pipeline(compiler, runtime, inspector, tmp_path):
    compile_into(tmp_path, compiler)
    trace_in(tmp_path, runtime)
    assert_frame_describes_the_model(tmp_path, inspector)


def test_the_pipeline_through_upstreams_bundle(tmp_path):
    compile_into(tmp_path, "upstream")
    suite = MethodTestSuite("forward", [MethodTestCase([X], [EXPECTED])] * CALLS)
    bundle = devtools.BundledProgram(lowered_by_upstream(), [suite])
    program = etlens.load(serialize_from_bundled_program_to_flatbuffer(bundle), values=True)
    assert [result.passed for result in program.run_tests()] == [True] * CALLS
    program.write_trace(tmp_path / "run.etdp", tmp_path / "run.bin")
    assert_frame_describes_the_model(tmp_path, "ours")


def test_upstreams_runtime_judges_our_bundle(tmp_path):
    cases = [etlens.TestCase([X], [EXPECTED + offset]) for offset in (0, 1)]
    etlens.compile(torch.export.export(MODEL, (X,))).save_bundle(tmp_path / "model.bpte", cases)
    bundle = portable_lib._load_bundled_program_from_buffer((tmp_path / "model.bpte").read_bytes())
    bundle.verify_result_with_bundled_expected_output("forward", 0, 1e-4, 1e-5)
    with pytest.raises(RuntimeError):
        bundle.verify_result_with_bundled_expected_output("forward", 1, 1e-4, 1e-5)
