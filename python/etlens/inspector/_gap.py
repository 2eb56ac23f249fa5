"""Turns each operator's reference and traced results into the rows of `calculate_numeric_gap`."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from typing import Any, Protocol, runtime_checkable

import numpy as np

from etlens.inspector._events import Event, EventBlock
from etlens.inspector._metrics import Metric
from etlens.inspector._tables import Row

GAP_COLUMNS = (
    "aot_debug_handle",
    "aot_ops",
    "aot_intermediate_output",
    "runtime_ops",
    "runtime_debug_handle",
    "runtime_intermediate_output",
    "gap",
    "stacktraces",
)


@runtime_checkable
class Comparator(Protocol):
    """Such as a subclass of upstream's NumericalComparatorBase. `preprocessing` is optional."""

    def element_compare(self, a: Any, b: Any) -> float: ...


class _ArrayKey(np.ndarray):
    """An array that can be a key, as a torch tensor can."""

    __hash__ = object.__hash__  # type: ignore[assignment]


def paired_rows(pairs: Iterable[Sequence[Any]], blocks: Iterable[EventBlock]) -> list[Row]:
    """All columns but the gap. `blocks` are those of the method that was compared."""
    events: dict[int | None, Event] = {}
    for event in (event for block in blocks for event in block.events):
        known = events.get(event._instruction_id)
        is_call = event._instruction_id is not None and not event.is_delegated_op
        if is_call and (known is None or known.name == "OPERATOR_CALL"):
            events[event._instruction_id] = event
    rows = []
    for node, handle, instruction, reference, actual in pairs:
        event = events.get(instruction, Event(""))
        handles = event.debug_handles or handle
        rows.append(
            {
                "aot_debug_handle": (handle,),
                "aot_ops": [node],
                "aot_intermediate_output": reference,
                "runtime_ops": [event.name] if event.name else [],
                "runtime_debug_handle": (handles,) if isinstance(handles, int) else tuple(handles),
                "runtime_intermediate_output": actual,
                "stacktraces": {node: event.stack_traces.get(f"{node}_")},
            }
        )
    return rows


def preprocessed(rows: Sequence[Row], comparator: Any) -> list[Row]:
    """The comparator sees {(handles, reference): (handles, result)}, and may change any of it."""
    mapping = {}
    rows_by_handle: dict[Any, deque[Row]] = defaultdict(deque)
    for row in rows:
        handle, reference = row["aot_debug_handle"], row["aot_intermediate_output"]
        key = reference.view(_ArrayKey) if isinstance(reference, np.ndarray) else reference
        mapping[handle, key] = row["runtime_debug_handle"], row["runtime_intermediate_output"]
        rows_by_handle[handle].append(row)
    mapping = comparator.preprocessing(mapping)
    if not isinstance(mapping, dict):
        raise TypeError(f"preprocessing() must return a dict, not a {type(mapping).__name__}.")
    result = []
    for aot, runtime in mapping.items():
        if not (_is_side(aot) and _is_side(runtime)):
            raise ValueError("preprocessing() must map (handles, value) to (handles, value).")
        known = rows_by_handle[aot[0]]
        names = known.popleft() if known else {"aot_ops": [], "runtime_ops": [], "stacktraces": {}}
        if aot[1] is None or runtime[1] is None:
            continue
        reference = np.asarray(aot[1]) if isinstance(aot[1], _ArrayKey) else aot[1]
        result.append(
            names
            | {"aot_debug_handle": aot[0], "aot_intermediate_output": reference}
            | {"runtime_debug_handle": runtime[0], "runtime_intermediate_output": runtime[1]}
        )
    return result


def with_gap(row: Row, metric: Metric) -> Row:
    gap = metric(row["aot_intermediate_output"], row["runtime_intermediate_output"])
    return row | {"gap": [gap]}


def _is_side(side: object) -> bool:
    return isinstance(side, tuple) and len(side) == 2 and isinstance(side[0], tuple)
