"""Where traced models spend their time."""

from collections.abc import Iterable
from typing import Any, Literal

from etlens import _native
from etlens._requests import Unit, traced_files
from etlens._sources import PathLike, path_text
from etlens.results import Inspection, parse_result


def inspect(
    *files: Any,
    group_by: str | Iterable[str] = (),
    by: Literal["event", "op", "module", "backend", "line"] = "event",
    module: str | None = None,
    method: str | None = None,
    skip: int = 0,
    values: PathLike | bytes | None = None,
    run: int = 0,
    test_case: int | None = None,
    source_unit: Unit | None = None,
    unit: Unit | None = None,
    tsv_path: PathLike | None = None,
    merge_shapes: bool = False,
) -> Inspection:
    """Says where a traced model spends its time. `Inspector` has upstream's interface instead.

    Args:
        files: Any number of traces, and perhaps their record and program.
        group_by: Merges the traces that share these labels, as from folders called KEY=VALUE.
        by: What a row of a profile is.
        module: Counts only what lies in this module.
        skip: Leaves out so many first calls, as a warm-up.
        values: The debug buffer, unless it lies beside the trace as <trace stem>.bin.
        run: Which run of each block gives the values.
        test_case: Which of the record's reference outputs apply.
        source_unit, unit: What the device's clock counts, and the unit of the results.
        tsv_path: Where to save every event.
        merge_shapes: Averages calls of different input shapes.
    """
    found = traced_files(files, () if values is None else values)
    request = _native.InspectRequest(
        files=found["files"],
        group_by=label_keys(group_by),
        by=by,
        module=module,
        method=method,
        skip=skip,
        values=found["values"][-1] if found["values"] else None,
        run=run,
        test_case=test_case,
        source_unit=source_unit,
        unit=unit,
        tsv_path=path_text(tsv_path),
        merge_shapes=merge_shapes,
    )
    return parse_result(Inspection, _native.inspect(request))


def label_keys(keys: str | Iterable[str]) -> list[str]:
    return [keys] if isinstance(keys, str) else list(keys)
