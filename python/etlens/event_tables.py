"""One row for each event of many traces, for Arrow, DuckDB and Spark. It needs pyarrow."""

import itertools
import json
import os
import tempfile
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

import numpy as np

from etlens import _native
from etlens._requests import Unit
from etlens._sources import PathLike, gather
from etlens.profiling import label_keys
from etlens.results import SkippedFile

if TYPE_CHECKING:
    import pyarrow

# As `Occurrence` in event_log.h.
_OCCURRENCE = np.dtype([("kind", "u4"), ("call", "i4"), ("start_ticks", "u8"), ("duration", "f8")])
_NO_LABEL = "__HIVE_DEFAULT_PARTITION__"


def events(
    *files: Any,
    module: str | None = None,
    method: str | None = None,
    skip: int = 0,
    source_unit: Unit | None = None,
    unit: Unit | None = None,
    merge_shapes: bool = False,
) -> "pyarrow.RecordBatchReader":
    """Streams every event with its trace's labels, a batch for each trace.

    The options are those of `inspect`. A damaged trace is left out, with a warning at the end.
    """
    reader = _event_reader(
        files,
        module=module,
        method=method,
        skip=skip,
        source_unit=source_unit,
        unit=unit,
        merge_shapes=merge_shapes,
    )
    batches = _batches_of(reader)
    first = next(batches)
    return _pyarrow().RecordBatchReader.from_batches(
        first.schema, itertools.chain([first], batches)
    )


def write_events(
    *files: Any, output: PathLike, group_by: str | Iterable[str] = (), **options: Any
) -> list[SkippedFile]:
    """Writes the rows of `events` as a table of Parquet files, one for each trace.

    Args:
        output: A new folder, which appears whole or not at all.
        group_by: The labels that become folders called KEY=VALUE, as Hive partitions a table.
        options: As for `events`.

    Returns:
        The files that were left out.
    """
    _pyarrow()
    from pyarrow import parquet

    target = Path(output)
    if os.path.lexists(target):
        raise _native.Error(f"{target}: it exists already. Remove it, or name a new folder.")
    reader = _event_reader(files, **options)
    columns = reader.columns_of(label_keys(group_by))
    try:
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as scratch:
            table = Path(scratch, "table")
            table.mkdir()
            for number, batch in enumerate(_batches_of(reader)):
                if batch.num_rows == 0:
                    continue
                folder = table.joinpath(*(_partition_of(batch, column) for column in columns))
                folder.mkdir(parents=True, exist_ok=True)
                rows = _pyarrow().Table.from_batches([batch]).drop_columns(columns)
                parquet.write_table(rows, folder / f"part-{number}.parquet")
            table.rename(target)
    except OSError as error:
        cause = error.strerror or error
        raise _native.Error(f"{target}: cannot write it: {cause}. Check its folder.") from error
    return [SkippedFile(**each) for each in json.loads(reader.remarks().json)["skipped"]]


def _pyarrow() -> Any:
    try:
        import pyarrow
    except ImportError as error:
        raise _native.Error("this needs pyarrow. Run `pip install pyarrow`.") from error
    return pyarrow


def _event_reader(files: Iterable[Any], **options: Any) -> _native.EventReader:
    return _native.read_events(_native.InspectRequest(files=gather(files)[0], **options))


def _partition_of(batch: "pyarrow.RecordBatch", column: str) -> str:
    value = batch[column][0].as_py()
    return f"{quote(column, safe='')}={_NO_LABEL if value is None else quote(value, safe='')}"


def _batches_of(reader: _native.EventReader) -> Iterator["pyarrow.RecordBatch"]:
    arrow = _pyarrow()
    while (log := reader.next()) is not None:
        occurrences = np.frombuffer(log[1], _OCCURRENCE)
        kind, call = arrow.array(occurrences["kind"]), occurrences["call"]
        columns = {
            name: arrow.array(values, "int32" if name == "instruction" else "string").take(kind)
            for name, values in json.loads(log[0]).items()
        }
        columns["call"] = arrow.array(call, mask=call < 0)
        # Spark has no unsigned integers.
        columns["start_ticks"] = arrow.array(occurrences["start_ticks"].astype(np.int64))
        columns["duration"] = arrow.array(occurrences["duration"])
        yield arrow.record_batch(columns)
    for warning in reader.remarks().warnings:
        warnings.warn(warning, RuntimeWarning, stacklevel=2)
