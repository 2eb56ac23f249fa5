"""What a trace holds: blocks of events, each with a sample per occurrence."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from etlens import _native
from etlens.inspector._tables import Row, data_frame

if TYPE_CHECKING:
    import pandas as pd

MetadataParser: TypeAlias = Callable[[list[bytes]], list[Any] | dict[str, Any]]

_STATISTICS = ("p10", "p50", "p90", "avg", "min", "max")
_MOST_OP_TYPES_SHOWN = 4


class TimeScale(Enum):
    """A unit of time. Cycles convert only to cycles."""

    NS = "ns"
    US = "us"
    MS = "ms"
    S = "s"
    CYCLES = "cycles"


@dataclass
class PerfData:
    """An event's durations. Percentiles interpolate linearly, as NumPy's do."""

    raw: list[float]

    def _statistics(self) -> dict[str, float]:
        return dict(zip(_STATISTICS, _native.statistics(self.raw), strict=True))

    @property
    def p10(self) -> float:
        return self._statistics()["p10"]

    @property
    def p50(self) -> float:
        return self._statistics()["p50"]

    @property
    def p90(self) -> float:
        return self._statistics()["p90"]

    @property
    def avg(self) -> float:
        return self._statistics()["avg"]

    @property
    def min(self) -> float:
        return self._statistics()["min"]

    @property
    def max(self) -> float:
        return self._statistics()["max"]


@dataclass
class Event:
    """One thing that each run of a block did.

    Attributes:
        name: For a backend's own event, its identifier as text.
        perf_data: None for an event that only logged values.
        op_types: The operators of the nodes under `debug_handles`.
        num_outputs: How many of a delegate call's logged values are its outputs.
        stack_traces, module_hierarchy: By node, whose name has "_" appended.
        is_delegated_op: True for a backend's own event, and false for the call around it.
        debug_data: The logged values. A tensor is None if its data was not saved.
        start_time: Of each sample, in the device's ticks.
        raw_delegate_debug_metadatas: The backend's bytes for each sample, if any has some.
        operator: The one operator that the instruction computes, if that is known.
    """

    name: str
    perf_data: PerfData | None = None
    op_types: list[str] = field(default_factory=list)
    delegate_debug_identifier: int | str | None = None
    debug_handles: int | Sequence[int] | None = None
    num_outputs: int = 1
    stack_traces: dict[str, str | None] = field(default_factory=dict)
    module_hierarchy: dict[str, dict[str, tuple[str, str]] | None] = field(default_factory=dict)
    is_delegated_op: bool | None = None
    delegate_backend_name: str | None = None
    raw_delegate_debug_metadatas: list[bytes] = field(default_factory=list)
    debug_data: list[Any] = field(default_factory=list)
    start_time: list[int] | None = None
    operator: str | None = None
    _instruction_id: int | None = None
    _delegate_metadata_parser: MetadataParser | None = field(default=None, repr=False)

    @cached_property
    def delegate_debug_metadatas(self) -> list[Any] | dict[str, Any]:
        """What the Inspector's `delegate_metadata_parser` makes of the bytes, or else those."""
        if self.is_delegated_op and self._delegate_metadata_parser is not None:
            return self._delegate_metadata_parser(self.raw_delegate_debug_metadatas)
        return self.raw_delegate_debug_metadatas

    def asdict(self, _units: str = "") -> dict[str, Any]:
        """The columns of `to_dataframe`. A cell that is a collection is wrapped in a list."""
        wrapped = {
            "raw",
            "op_types",
            "stack_traces",
            "module_hierarchy",
            "debug_data",
            "start_time",
        }
        return {key: [cell] if key in wrapped else cell for key, cell in self._row(_units).items()}

    def to_dataframe(self, _units: str = "") -> "pd.DataFrame":
        """A frame of one row."""
        return data_frame([self._row(_units)])

    def _row(self, units: str) -> Row:
        times: Mapping[str, float] = self.perf_data._statistics() if self.perf_data else {}
        return {
            "event_name": self.name,
            "raw": self.perf_data.raw if self.perf_data else None,
            **{name + units: times.get(name) for name in _STATISTICS},
            "op_types": _abridged(self.op_types),
            "delegate_debug_identifier": self.delegate_debug_identifier,
            "stack_traces": self.stack_traces,
            "module_hierarchy": self.module_hierarchy,
            "is_delegated_op": self.is_delegated_op,
            "delegate_backend_name": self.delegate_backend_name,
            "debug_data": self.debug_data,
            "start_time": self.start_time,
        }

    def _metadata_cells(self) -> Row:
        metadata = self.delegate_debug_metadatas
        if metadata is not None and not isinstance(metadata, list | dict):
            raise ValueError(
                f"delegate_metadata_parser gave a {type(metadata).__name__}, not a list or a dict."
            )
        if not metadata:
            return {}
        return metadata if isinstance(metadata, dict) else {"delegate_debug_metadata": metadata}


@dataclass
class EventBlock:
    """Runs that did the same things. Loading is one block, and each path through branches another.

    Attributes:
        bundled_input_index: The test case that ran, or -1.
        run_output: The method's outputs, if they were logged.
        reference_output: What the record expects for each of those, if the test case is known.
        method: The method that was called, if that is known.
    """

    name: str
    events: list[Event] = field(default_factory=list)
    source_time_scale: TimeScale = TimeScale.NS
    target_time_scale: TimeScale = TimeScale.MS
    bundled_input_index: int | None = None
    run_output: list[Any] | None = None
    reference_output: list[Any] | None = None
    method: str | None = None

    def to_dataframe(
        self, include_units: bool = False, include_delegate_debug_data: bool = False
    ) -> "pd.DataFrame":
        """A row for each event. See `Inspector.to_dataframe`."""
        return data_frame(self._rows(include_units, include_delegate_debug_data))

    def _rows(self, include_units: bool, include_delegate_debug_data: bool) -> list[Row]:
        units = f" ({self.target_time_scale.value})" if include_units else ""
        rows = [{"event_block_name": self.name, **event._row(units)} for event in self.events]
        if include_delegate_debug_data:
            for row, event in zip(rows, self.events, strict=True):
                for key, cell in event._metadata_cells().items():
                    row[f"delegate_{key}" if key in row else key] = cell
        return rows


def _abridged(names: list[str]) -> list[str] | str:
    if len(names) <= _MOST_OP_TYPES_SHOWN:
        return names
    return f"[{names[0]!r}, {names[1]!r} ... {names[-1]!r}] ({len(names)} total)"
