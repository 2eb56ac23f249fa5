"""What the analyses find. Each field is a key of the command's JSON, and `str` gives its table."""

import json
import types
import warnings
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

from etlens._native import Printed

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class _Printable:
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class UndelegatedOperator:
    op: str
    node: str
    module: str
    source: str | None
    reason: str


@dataclass(frozen=True)
class CompiledMethod:
    name: str
    instructions: int
    arena_bytes: int
    lower_bound_bytes: int
    delegate_calls: int
    undelegated: list[UndelegatedOperator]
    """Empty for the portable target."""


@dataclass(frozen=True)
class QuantizedLayer:
    name: str
    """As a recipe and `keep_float` take it."""
    module: str
    scheme: str
    bytes: int
    float_bytes: int
    cost_db: float | None
    """What the output's SNR would gain if it were left in float."""


@dataclass(frozen=True)
class QuantizationBudget:
    min_snr: float | None
    max_kl: float | None
    max_size: int | None
    is_default: bool


@dataclass(frozen=True)
class Quantization:
    scheme: str
    snr_db: float | None
    same_top: float | None
    kl: float | None
    bytes: int
    float_bytes: int
    budget: QuantizationBudget
    meets_budget: bool
    judged_on: str
    """One of "held_out_samples", "example" and "nothing"."""
    fitted_samples: int
    judged_samples: int
    repeated_samples: int
    has_estimated_costs: bool
    layers: list[QuantizedLayer] = field(repr=False)
    """The costliest first."""


@dataclass(frozen=True)
class SlowAttention:
    module: str
    reason: str


@dataclass(frozen=True)
class LanguageModel:
    context: int
    max_tokens: int
    """In one call."""
    vocabulary: int
    cache_bytes: int
    uses_llm_kernels: bool
    fast_attention: int
    """How many layers read only the context that is in use."""
    slow_attention: list[SlowAttention]


@dataclass(frozen=True)
class Generation:
    """What `generate` made."""

    text: str | None
    """The new tokens, if there is a tokenizer."""
    tokens: list[int]
    """The new ones, with the one that ends the text."""
    prompt_tokens: int
    stop: str
    """One of "max_new", "eos" and "context"."""
    seed: int | None
    load_ms: float
    first_token_ms: float
    prefill_per_s: float
    decode_per_s: float | None
    runtime: str
    """Either "etlens", or ExecuTorch with its release."""
    device: str
    peak_memory_bytes: int | None
    sent_bytes: int


@dataclass(frozen=True)
class Compilation(_Printable):
    """What `compile` made."""

    methods: list[CompiledMethod]
    runtime_version: str
    """The oldest ExecuTorch that has all of its kernels and nodes."""
    runtime_version_causes: list[str]
    faster_target: str | None
    """A target for which it would run far faster."""
    shared_state: list[dict[str, Any]]
    mismatched_state: list[str]
    share_memory_arenas: bool
    quantization: Quantization | None
    llm: LanguageModel | None
    dump: str | None = field(repr=False)


@dataclass(frozen=True)
class CheckedCase:
    method: str
    passed: bool
    max_abs_error: float
    problem: str | None


@dataclass(frozen=True)
class Run(_Printable):
    """What `run` did."""

    outputs: list[Any] = field(repr=False)
    """For each call, its flat outputs as NumPy arrays."""
    mode: str
    """The one in effect, which may be more cautious than the one asked for."""
    why_not_tuned: str
    """Empty unless the tuned mode was asked for, and a method runs as written."""
    stand_ins: str
    """Empty unless delegate calls were computed from the record. Then which, and why."""
    inputs: str
    """Their source: "given", "bundle", "example", "random" or "none"."""
    seed: int | None
    load_ms: float
    latency_ms: dict[str, float]
    runtime: str
    """Either "etlens", or ExecuTorch with its release."""
    device: str
    peak_memory_bytes: int | None
    sent_bytes: int
    test_cases: list[CheckedCase]
    notes: list[str]

    @property
    def ok(self) -> bool:
        return all(case.passed for case in self.test_cases)


@dataclass(frozen=True)
class TraceGroup:
    """The traces that share their labels."""

    labels: dict[str, str | None]
    traces: int
    runtimes: list[str | None]
    devices: list[str | None]
    profiles: list[dict[str, Any]] = field(repr=False)


@dataclass(frozen=True)
class Outlier:
    """A layer that is slow in one group, beyond what that group's overall speed explains."""

    labels: dict[str, str | None]
    method: str
    shapes: str | None
    name: str
    instruction: int | None
    module: str | None
    source: str | None
    unit: str
    p50: float
    expected: float
    factor: float


@dataclass(frozen=True)
class SkippedFile:
    file: str
    error: str


@dataclass(frozen=True)
class Inspection(_Printable):
    """What `inspect` finds. Many traces give `groups`, in place of `profiles` and `blocks`."""

    unit: str | None
    """None if some traces count cycles and others time."""
    runtime: str | None
    device: str | None
    labels: dict[str, str] | None
    profiles: list[dict[str, Any]] = field(repr=False)
    blocks: list[dict[str, Any]] = field(repr=False)
    groups: list[TraceGroup] = field(repr=False)
    outliers: list[Outlier]
    skipped: list[SkippedFile]
    warnings: list[str]
    notes: list[str]

    @property
    def ok(self) -> bool:
        """Whether no file was skipped."""
        return not self.skipped


@dataclass(frozen=True)
class Description(_Printable):
    """What `show` says of a file."""

    format: str
    file_bytes: int
    contents: dict[str, Any] = field(repr=False)
    """All of the command's JSON, whose keys depend on the format."""


@dataclass(frozen=True)
class Operator:
    """One of `operators`."""

    name: str
    signature: str
    tuned: bool


@dataclass(frozen=True)
class Problem:
    kind: str
    method: str | None
    instruction: int | None
    message: str


@dataclass(frozen=True)
class Verification(_Printable):
    """What `verify` finds."""

    problems: list[Problem]
    """The program will fail to load, or give wrong results."""
    warnings: list[Problem]
    kernel_libraries: list[str]
    """Those that an app must link, of "portable", "optimized", "quantized" and "llm"."""

    @property
    def ok(self) -> bool:
        return not self.problems


@dataclass(frozen=True)
class SizePart:
    name: str
    bytes: int


@dataclass(frozen=True)
class DuplicateWeight(SizePart):
    places: list[str]
    """One for each copy, of `bytes` each."""


@dataclass(frozen=True)
class FloatWeight(SizePart):
    type: str


@dataclass(frozen=True)
class Sizes(_Printable):
    """What `size` finds. The parts add up to `file_bytes`."""

    file_bytes: int
    duplicate_bytes: int
    parts: list[SizePart] = field(repr=False)
    duplicates: list[DuplicateWeight]
    float_weights: list[FloatWeight]
    """Large ones, in a model whose other weights are quantized."""
    notes: list[str]


@dataclass(frozen=True)
class MethodPlan:
    name: str
    was_sound: bool | None
    arena_bytes_before: int | None
    arena_bytes: int
    lower_bound_bytes: int
    arenas: list[dict[str, Any]] = field(repr=False)
    """For each arena, what is alive at its peak. Empty for a CSV."""
    workspace_bytes: int | None
    """The least that its largest delegate call takes beside the arenas. None for a CSV."""
    workspaces: list[dict[str, Any]] = field(repr=False)
    """For each such call, what is alive at its peak."""


@dataclass(frozen=True)
class Plan(_Printable):
    """What `plan` makes of each method."""

    methods: list[MethodPlan]


@dataclass(frozen=True)
class _NodeRun:
    node: str | None
    op: str | None
    debug_handle: int | None
    instruction: int | None
    iteration: int | None
    module: str | None
    source: str | None
    delegated: bool


@dataclass(frozen=True)
class WorstElement:
    index: list[int]
    actual: float
    expected: float


@dataclass(frozen=True)
class Cause:
    kind: str
    message: str
    name: str | None
    instruction: int | None
    fraction: float | None


@dataclass(frozen=True)
class Divergence(_NodeRun):
    kind: str
    call: int
    message: str
    worst: WorstElement | None
    cause: Cause | None


@dataclass(frozen=True)
class _Metrics:
    max_abs_error: float | None
    max_rel_error: float | None
    mse: float | None
    snr_db: float | None
    cosine: float | None


@dataclass(frozen=True)
class ComparedRow(_Metrics, _NodeRun):
    result: int
    status: str
    dtype: str
    shape: list[int]
    new_error: float | None
    tolerance: float | None
    nan_count: int
    inf_count: int


@dataclass(frozen=True)
class ComparedCall:
    method: str
    inputs: str | None
    checked: int
    unchecked: int
    diverges: bool


@dataclass(frozen=True)
class ComparedOutput(_Metrics):
    call: int
    index: int
    reference: str
    passed: bool


@dataclass(frozen=True)
class LayerLoss:
    """What quantizing one layer costs the outputs."""

    name: str
    module: str
    node: str
    op: str
    scheme: str
    cost_db: float
    """What the outputs' SNR would gain if it were left in float."""
    weight_share: float | None
    """Of the outputs' noise, from 0 to 1."""
    activation_share: float | None
    weight_snr_db: float | None
    """Of the outputs, if nothing else were quantized."""
    activation_snr_db: float | None
    input_from: str | None
    """If most of its loss is in an input that another quantized layer writes, that layer."""


@dataclass(frozen=True)
class ComparedPosition:
    """What a language model predicts after one token."""

    text: int
    position: int
    token: int
    top: int
    expected_top: int
    kl: float
    snr_db: float


@dataclass(frozen=True)
class Parting(ComparedPosition):
    """The first token at which two builds part, and the node at which the SNR falls most."""

    node: str | None
    op: str | None
    module: str | None
    source: str | None


@dataclass(frozen=True)
class Comparison(_Printable):
    """What `compare` finds. The rows and the divergences are those of the call numbered `call`."""

    verdict: str
    passed: bool
    first_divergence: Divergence | None
    divergences: list[Divergence] = field(repr=False)
    call: int
    rows: list[ComparedRow] = field(repr=False)
    calls: list[ComparedCall] = field(repr=False)
    outputs: list[ComparedOutput] = field(repr=False)
    reference: str | None
    """What the next three figures, of all calls' outputs, are measured against."""
    snr_db: float | None
    same_top: float | None
    kl: float | None
    min_snr: float | None
    min_same_top: float | None
    layers: list[LayerLoss] = field(repr=False)
    """Of a quantized model beside its float one, the costliest first."""
    positions: list[ComparedPosition] = field(repr=False)
    parting: Parting | None
    notes: list[str]

    @property
    def ok(self) -> bool:
        return self.passed


@dataclass(frozen=True)
class Finding:
    kind: str
    title: str
    evidence: str
    advice: str
    share: float | None
    """Of the call's time, from 0 to 1."""
    bytes: int | None
    method: str | None
    node: str | None
    op: str | None
    module: str | None
    source: str | None


@dataclass(frozen=True)
class Diagnosis(_Printable):
    """What `doctor` finds."""

    findings: list[Finding]
    requirements: dict[str, Any] | None
    """The RAM, operators, backends and release that a device must provide."""
    undelegated: list[dict[str, Any]]
    """What `compile` left outside a delegate, and why. It needs the record."""
    runtime: str | None
    device: str | None
    """What made the trace, if it says."""


@dataclass(frozen=True)
class OldAndNew:
    old: int | None
    new: int | None


@dataclass(frozen=True)
class GraphChange:
    kind: str
    modules: list[str]
    nodes: list[str]
    ops: list[str]
    detail: str


@dataclass(frozen=True)
class _LatencyChange:
    old: float | None
    new: float | None
    verdict: str


@dataclass(frozen=True)
class LayerLatency(_LatencyChange):
    name: str
    old_name: str | None


@dataclass(frozen=True)
class LatencyDiff(_LatencyChange):
    shapes: str | None
    """None unless the method's calls differ in them."""
    old_runs: int
    new_runs: int
    old_unfinished: int
    new_unfinished: int
    machine_factor: float
    turns: dict[str, float] | None
    """With `on`: the `ratio` of new to old, its interval from `low` to `high`, and the `rounds`."""
    layers: list[LayerLatency] = field(repr=False)


@dataclass(frozen=True)
class MethodDiff:
    name: str
    operators: OldAndNew
    delegated_operators: OldAndNew
    delegate_calls: OldAndNew
    arena_bytes: OldAndNew
    changes: list[GraphChange]
    latency: LatencyDiff | None
    other_shapes: list[LatencyDiff]


@dataclass(frozen=True)
class WeightChange:
    name: str
    module: str | None
    type: str
    old_type: str | None
    """None for a weight that is new."""
    max_abs_error: float | None
    snr_db: float | None
    nan_count: int
    inf_count: int


@dataclass(frozen=True)
class BudgetCheck:
    subject: str
    method: str | None
    budget: str
    limit: float | None
    value: float | None
    status: str
    reason: str | None
    """Why it could not be judged."""


@dataclass(frozen=True)
class Diff(_Printable):
    """What `diff` finds."""

    markdown: str = field(repr=False)
    """For a pull request comment."""
    file_bytes: OldAndNew
    unit: str
    methods: list[MethodDiff]
    weights: list[WeightChange] | None
    """None if the files do not let them be compared."""
    budgets: list[BudgetCheck]
    notes: list[str]

    @property
    def ok(self) -> bool:
        """Whether every budget could be judged, and is kept."""
        return all(check.status in ("met", "within_noise") for check in self.budgets)


def parse_result(kind: type[_Result], printed: Printed, **more: Any) -> _Result:
    """What the command would print as a warning is raised as one."""
    for warning in printed.warnings:
        warnings.warn(warning, RuntimeWarning, stacklevel=3)
    beside = {"text": printed.text, "notes": printed.notes}
    return _reader_for(kind)(beside | json.loads(printed.json) | more)


def _reader_for(kind: Any) -> Any:
    """A function from JSON to a value of that type."""
    if isinstance(kind, types.UnionType):
        read = _reader_for(get_args(kind)[0])
        return lambda value: None if value is None else read(value)
    if get_origin(kind) is list:
        read_item = _reader_for(get_args(kind)[0])
        return lambda items: [read_item(item) for item in items or ()]
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        readers = {each.name: _reader_for(hints[each.name]) for each in fields(kind)}
        return lambda item: kind(**{name: read(item.get(name)) for name, read in readers.items()})
    return float if kind is float else lambda value: value  # JSON spells "NaN" as text.
