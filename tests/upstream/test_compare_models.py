"""`etlens.compare` on small models, each of a kind that could hide a fault or feign one."""

import copy

import etlens
import numpy as np
import pytest
import torch
from executorch import exir
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.passes import MemoryPlanningPass
from executorch.runtime import Runtime
from model_zoo import Function
from torch import nn, randn
from torch.export import export
from torch.export.experimental import _export_forward_backward

pytestmark = pytest.mark.filterwarnings("ignore")


def compiled(model, inputs, stem):
    files = stem.with_suffix(".pte"), stem.with_suffix(".etrecord")
    etlens.compile(export(model, inputs)).save(*files)
    return files


def lowered(programs, stem, *, delegates=False, **config):
    """As upstream writes them."""
    edge = exir.to_edge_transform_and_lower(
        programs, partitioner=[XnnpackPartitioner()] if delegates else None, generate_etrecord=True
    )
    result = edge.to_executorch(exir.ExecutorchBackendConfig(**config))
    files = stem.with_suffix(".pte"), stem.with_suffix(".etrecord")
    files[0].write_bytes(result.buffer)
    result.get_etrecord().save(str(files[1]))
    return files


def traced_here(program, *inputs):
    loaded = etlens.load(program, values=True)
    loaded(*inputs)
    loaded.write_trace(program.with_suffix(".etdp"), program.with_suffix(".bin"))
    return program.with_suffix(".etdp")


def traced_on_stock(program, calls):
    """Such a trace lacks its inputs."""
    loaded = Runtime.get().load_program(program, enable_etdump=True, debug_buffer_size=1 << 16)
    methods = {name: loaded.load_method(name) for name in dict(calls)}
    for name, inputs in calls:
        methods[name].execute(inputs)
    files = program.with_suffix(".etdp"), program.with_suffix(".bin")
    loaded.write_etdump_result_to_file(*map(str, files))
    return files[0]


def scaled(model, name, factor):
    changed = copy.deepcopy(model)
    changed.state_dict()[name].mul_(factor)
    return changed


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_a_wrong_weight_in_half_precision(dtype, tmp_path):
    model, x = nn.Linear(4096, 8).to(dtype), randn(1, 4096).to(dtype)
    good, record = compiled(model, (x,), tmp_path / "good")
    assert etlens.compare(good, record).ok
    slightly, _ = compiled(scaled(model, "weight", 1.02), (x,), tmp_path / "slightly")
    cause = etlens.compare(slightly, record).first_divergence.cause
    assert cause.kind == "weight" and "weight" in cause.name
    bad, _ = compiled(scaled(model, "weight", 1.3), (x,), tmp_path / "bad")
    assert etlens.compare(traced_here(bad, x), record).first_divergence.kind == "value"


def test_a_program_of_other_weights_than_the_trace_and_the_record(tmp_path):
    x = randn(1, 8)
    traced, record = compiled(nn.Linear(8, 8), (x,), tmp_path / "a")
    other, _ = compiled(nn.Linear(8, 8), (x,), tmp_path / "b")
    trace = traced_here(traced, x)
    assert etlens.compare(trace, record, traced).ok
    assert etlens.compare(trace, record, other).first_divergence.cause.kind == "weight"


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.taken, self.spare = nn.Parameter(randn(4)), nn.Parameter(randn(4))
        self.register_buffer("total", torch.ones(4))

    def forward(self, x):
        self.total.add_(x)
        return torch.cond(x.sum() > 0, lambda x: x * self.taken, lambda x: x + self.spare, (x,))


@pytest.mark.parametrize("name", ["spare", "total"])
def test_a_wrong_constant_that_no_output_shows(name, tmp_path):
    model, x = Branches(), torch.ones(4)
    _, record = compiled(model, (x,), tmp_path / "good")
    bad, _ = compiled(scaled(model, name, 1 + 1e-6), (x,), tmp_path / "bad")
    (found,) = etlens.compare(bad, record).divergences
    assert (found.cause.kind, found.cause.name) == ("weight", name)


def test_the_weights_of_delegated_layers_with_batch_norms(tmp_path):
    model = nn.Sequential(
        *(nn.ConvTranspose2d(4, 6, 2), nn.BatchNorm2d(6), nn.ReLU(), nn.BatchNorm2d(6)),
        *(nn.Conv2d(6, 6, 2, groups=6, bias=False), nn.BatchNorm2d(6)),
    )
    x = randn(2, 4, 3, 3)
    model(x * 3 + 1)  # So that the statistics vary.
    model.eval()
    good, record = lowered(export(model, (x,)), tmp_path / "good", delegates=True)
    trace = traced_here(good, x)
    sound = etlens.compare(trace, record, good)
    assert sound.ok and sound.notes == []
    changed = scaled(scaled(model, "0.weight", 1.001), "5.running_var", 1.001)
    bad, _ = lowered(export(changed, (x,)), tmp_path / "bad", delegates=True)
    found = etlens.compare(trace, record, bad).divergences
    assert [(each.module, each.cause.kind) for each in found] == [(n, "weight") for n in "04"]


def test_two_traces_differ_where_their_inputs_are_unknown(tmp_path):
    model, x = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU()), randn(1, 3, 5, 5)
    good, record = compiled(model, (x,), tmp_path / "good")
    bad, _ = compiled(scaled(model, "0.weight", -3), (x,), tmp_path / "bad")
    calls = [("forward", [randn(1, 3, 5, 5)])]
    reference = traced_on_stock(good, calls)
    assert etlens.compare(reference, traced_on_stock(good, calls), record).ok
    comparison = etlens.compare(reference, traced_on_stock(bad, calls), record)
    assert not comparison.ok and comparison.first_divergence.kind == "output"


def test_a_trace_of_tensors_without_dimensions(tmp_path):
    x = torch.tensor(1.0)
    _, record = compiled(Function(lambda x: (x * 2).exp()), (x,), tmp_path / "good")
    bad, _ = compiled(Function(lambda x: (x * 3).exp()), (x,), tmp_path / "bad")
    trace = traced_here(bad, x)
    worst = etlens.compare(trace, record).first_divergence.worst
    assert (worst.actual, worst.expected) == (3, 2)
    trace.with_suffix(".bin").unlink()
    with pytest.raises(etlens.Error, match="debug buffer"):
        etlens.compare(trace, record)


def test_an_output_that_no_operator_computes(tmp_path):
    inputs = randn(3), randn(3)
    good, record = compiled(Function(lambda x, y: (x.sin(), x)), inputs, tmp_path / "good")
    bad, _ = compiled(Function(lambda x, y: (x.sin(), y)), inputs, tmp_path / "bad")
    assert etlens.compare(good, record).ok
    assert etlens.compare(bad, record).verdict.startswith("Output 1 is not the input")


def test_nothing_checked_is_no_pass(tmp_path):
    """The trace shows that the weight was transposed rightly, which says nothing of the call."""
    program, record = lowered(export(nn.Linear(4, 3), (randn(2, 4),)), tmp_path / "model")
    x = randn(2, 4)
    trace = traced_on_stock(program, [("forward", [x])])
    with pytest.raises(etlens.Error, match=r"none of its results could be checked.*--inputs"):
        etlens.compare(trace, record)
    assert etlens.compare(trace, record, inputs=[[x]]).ok


@pytest.mark.parametrize(
    "function",
    [lambda x: x * 1e-9, lambda x: x.masked_fill(x < 0, torch.finfo().min)],
    ids=["tiny", "masked"],
)
def test_the_scale_of_an_output_hides_no_error(function, tmp_path):
    x = randn(16)
    files = compiled(Function(function), (x,), tmp_path / "model")
    assert etlens.compare(*files, inputs=[etlens.TestCase([x], [function(x)])]).ok
    assert not etlens.compare(*files, inputs=[etlens.TestCase([x], [function(x * 1.1)])]).ok


@pytest.mark.parametrize("gain", [1, 1000])
def test_sums_that_cancel_are_sound(gain, tmp_path):
    """Each mean is zero but for rounding. Sorting makes the partial sums large."""

    def centred_mean(x):
        return (nn.functional.instance_norm(x).sort().values * gain).mean(-1)

    model, x = Function(centred_mean), randn(1, 8, 4096)
    program, record = compiled(model, (x,), tmp_path / "model")
    case = etlens.TestCase([x], [model(x)])
    assert etlens.compare(program, record, export(model, (x,)), inputs=[case]).ok


@pytest.mark.parametrize(
    "function",
    [torch.copysign, lambda _, y: torch.linalg.vector_norm(y, -2), lambda x, y: x / y > 0],
    ids=["copysign", "norm", "comparison"],
)
def test_an_infinity_on_the_way_to_a_sound_result(function, tmp_path):
    inputs = torch.tensor([1.0, 2.0]), torch.tensor([-1.0, 0.0])
    assert etlens.compare(*compiled(Function(function), inputs, tmp_path / "model")).ok


def test_an_infinity_between_two_operators_of_the_model_is_a_finding(tmp_path):
    """These are the steps of that norm, but here the model spells them out."""
    model, y = Function(lambda y: y.pow(-2).sum().pow(-0.5)), torch.tensor([-1.0, 0.0])
    found = etlens.compare(*compiled(model, (y,), tmp_path / "model")).first_divergence
    assert (found.kind, found.op) == ("inf", "aten.pow.Tensor_Scalar")


def test_a_fault_in_an_operator_that_works_in_place(tmp_path):
    """Upstream's pass leaves the instruction out of the record's map."""

    def model(accumulates):
        return Function(lambda x, i: x.tanh().index_put([i], x[:1].cos(), accumulates).sin())

    inputs = randn(3, 5), torch.tensor([1])
    good, record = lowered(export(model(False), inputs), tmp_path / "a", run_reinplace_pass=True)
    bad, _ = lowered(export(model(True), inputs), tmp_path / "b", run_reinplace_pass=True)
    assert b"aten::index_put_" in bad.read_bytes()
    assert etlens.compare(good, record, inputs=[inputs]).ok
    for run in bad, traced_on_stock(bad, [("forward", inputs)]):
        (found,) = etlens.compare(run, record, inputs=[inputs]).divergences
        assert (found.op, found.instruction) == ("aten.index_put.default", 3)


class Loss(nn.Linear):
    def forward(self, x):
        return super().forward(x).square().mean()


def test_a_training_step_returns_its_parameters_after_its_loss_and_gradients(tmp_path):
    model, x = Loss(3, 2), randn(4, 3)
    files = lowered(_export_forward_backward(export(model, (x,))), tmp_path / "model")
    loss = model(x)
    gradients = torch.autograd.grad(loss, list(model.parameters()))
    expected = [value.detach() for value in (loss, *gradients, *model.parameters())]
    comparison = etlens.compare(*files, inputs=[etlens.TestCase([x], expected)])
    assert comparison.ok and [output.passed for output in comparison.outputs] == [True] * 3


class Cached(nn.Module):
    def __init__(self, start, gain):
        super().__init__()
        self.gain = gain
        self.register_buffer("cache", torch.full((3,), start))

    def forward(self, x):
        self.cache.add_(x if self.gain == 1 else (x * self.gain).sin())
        return self.cache * 2


@pytest.mark.parametrize(("compiler", "start"), [("ours", 0.0), ("ours", 5.0), ("upstream", 0.0)])
def test_state_that_methods_share(compiler, start, tmp_path):
    x = randn(3)
    programs = {name: export(Cached(start, gain), (x,)) for name, gain in [("a", 1), ("b", 3)]}
    program, record = tmp_path / "model.pte", tmp_path / "model.etrecord"
    if compiler == "ours":
        etlens.compile(programs).save(program, record)
    else:
        plan = MemoryPlanningPass(share_mutable_buffers=True)
        lowered(programs, program, memory_planning_pass=plan)
    loaded = etlens.load(program, record, values=True)
    for name in "abab":
        loaded.method(name)(x)
    comparison = etlens.compare(loaded)
    assert comparison.ok and [call.unchecked for call in comparison.calls] == [0] * 4
    live = etlens.compare(program, record, inputs=[[x]])
    assert live.ok and [call.method for call in live.calls] == ["a", "b"]
    loaded.write_trace(tmp_path / "run.etdp", tmp_path / "run.bin")
    assert etlens.compare(tmp_path / "run.etdp", record).ok


class Reader(Cached):
    def forward(self, x):
        return self.cache + x


def writer_and_reader(compiler, x, stem):
    programs = {"write": export(Cached(0.0, 1), (x,)), "read": export(Reader(0.0, 1), (x,))}
    if compiler == "ours":
        files = stem.with_suffix(".pte"), stem.with_suffix(".etrecord")
        etlens.compile(programs).save(*files)
        return files
    return lowered(
        programs,
        stem,
        memory_planning_pass=MemoryPlanningPass(share_mutable_buffers=compiler != "separate"),
        emit_mutable_buffer_names=compiler == "named",
    )


def traced_calls(program, names, x):
    loaded = etlens.load(program, values=True)
    for name in names:
        loaded.method(name)(x)
    loaded.write_trace(program.with_suffix(".etdp"), program.with_suffix(".bin"))
    return program.with_suffix(".etdp")


@pytest.mark.parametrize("compiler", ["ours", "named", "unnamed"])
def test_a_method_that_only_reads_shared_state(compiler, tmp_path):
    x = randn(3)
    program, record = writer_and_reader(compiler, x, tmp_path / "model")
    names = ["write", "read", "read", "write", "read"]
    cases = [etlens.TestCase([x], [x * times]) for times in (2, 2, 2, 4, 3)]
    trace = traced_calls(program, names, x)
    assert etlens.compare(trace, record).ok
    assert etlens.compare(trace, record, inputs=cases).ok
    for inputs in [], cases, [cases[1], cases[2], cases[4]]:
        reads = etlens.compare(trace, program, record, method="read", inputs=inputs)
        assert reads.ok and [call.unchecked for call in reads.calls] == [0] * 3
    live = etlens.compare(program, record, call=list(zip(names, cases, strict=True)))
    assert live.ok and [output.passed for output in live.outputs] == [True] * 5
    with pytest.raises(etlens.Error, match="--call METHOD=DIR"):
        etlens.compare(program, record, inputs=cases)


def test_methods_that_fail_to_share_their_state(tmp_path):
    x = randn(3)
    files = writer_and_reader("separate", x, tmp_path / "model")
    names, cases = ["write", "read"], [etlens.TestCase([x], [2 * x]) for _ in range(2)]
    for comparison in (
        etlens.compare(traced_calls(files[0], names, x), *files, inputs=cases),
        etlens.compare(*files, call=list(zip(names, cases, strict=True))),
    ):
        assert (comparison.first_divergence.kind, comparison.first_divergence.call) == ("output", 1)


@pytest.mark.parametrize("delegates", [False, True])
def test_only_a_model_without_delegates_is_sent_to_our_compiler(delegates, tmp_path):
    files = lowered(export(Cached(5.0, 1), (randn(3),)), tmp_path / "model", delegates=delegates)
    cause = etlens.compare(*files).first_divergence.cause
    assert cause.kind == "state" and ("compile with etlens" in cause.message) != delegates


def test_an_export_of_another_dtype_is_refused_as_that(tmp_path):
    model, x = nn.Linear(4, 4), randn(1, 4)
    files = compiled(copy.deepcopy(model).half(), (x.half(),), tmp_path / "model")
    with pytest.raises(etlens.Error, match=r"takes other inputs.*wrong dtype.*f16"):
        etlens.compare(*files, export(model, (x,)))


def test_numbers_that_the_export_fixed_match_those_in_a_trace(tmp_path):
    inputs = torch.ones(3), 3, 0.5, True
    files = compiled(Function(lambda x, n, f, b: x * n + f * b), inputs, tmp_path / "model")
    for index, value in enumerate(inputs):
        np.save(tmp_path / f"input_{index}.npy", np.asarray(value))
    trace = tmp_path / "run.etdp"
    etlens.run(*files, inputs=[tmp_path], trace=trace, values=tmp_path / "run.bin")
    assert etlens.compare(trace, tmp_path / "model.etrecord", inputs=[tmp_path]).ok
