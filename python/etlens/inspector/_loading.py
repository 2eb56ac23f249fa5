"""From the Inspector's arguments to files, and from the extension module's answers to blocks."""

import os
import re
import warnings
from collections.abc import Callable, Iterable
from enum import Enum
from typing import Any, TypeAlias

from etlens._names import offer_of_names
from etlens._native import Error, File
from etlens._sources import FileSource, HasFiles, file_source, is_etrecord, without_kind
from etlens.inspector._events import Event, EventBlock, MetadataParser, PerfData, TimeScale

TimeConverter: TypeAlias = Callable[[Any, Any], float]

_ARGUMENT_BY_FLAG = {
    "--values": "debug_buffer_path",
    "--test-case": "test_case",
    "--method": "method",
    "--run": "run",
    "--inputs": "inputs",
}


def time_scale(scale: Enum | str) -> TimeScale:
    """From ours, upstream's, or a text such as "us"."""
    name = scale.value if isinstance(scale, Enum) else scale
    names = [each.value for each in TimeScale]
    if name not in names:
        raise ValueError(f"There is no time scale {name!r}. {offer_of_names(name, names)}")
    return TimeScale(name)


def files_to_inspect(
    path: Any, data: bytes | None, record: Any, program: Any, debug_buffer: Any
) -> tuple[list[FileSource], list[FileSource]]:
    """A record or a debug buffer that is given takes the place of a traced program's own."""
    records = [] if record is None else [_record_file(record)]
    files, values = _trace_files(path, data)
    if records:
        files = without_kind("etrecord", files) + records
    if program is not None:
        files.append(_existing_file(program, "model.pte"))
    if debug_buffer is not None:
        values = [_existing_file(debug_buffer, "run.bin")]
    return files, values


def _existing_file(item: Any, name: str) -> FileSource:
    if isinstance(item, str | os.PathLike):
        os.stat(item)  # Callers catch FileNotFoundError.
    return file_source(item, name)


def _record_file(record: Any) -> FileSource:
    if not isinstance(record, str | os.PathLike | bytes) and not is_etrecord(record):
        raise TypeError(f"etrecord takes a path or an ETRecord, not a {type(record).__name__}.")
    return _existing_file(record, "model.etrecord")


def _trace_files(path: Any, data: bytes | None) -> tuple[list[FileSource], list[FileSource]]:
    """The trace with whatever comes with it, and apart from those its debug buffer."""
    if (path is None) == (data is None):
        raise ValueError("Pass exactly one of etdump_path and etdump_data.")
    if data is not None:
        return [File("<etdump_data>", bytes(data))], []
    if not isinstance(path, HasFiles):
        return [_existing_file(path, "<etdump_path>")], []
    files, values = path._files()
    if not any(file.kind == "etdump" for file in files):
        raise Error("this program has no trace. Load or compile it with trace=True, and call it.")
    return [*files], [*values]


def block_from(
    fields: dict[str, Any],
    scales: tuple[TimeScale, TimeScale],
    parser: MetadataParser | None,
    converter: TimeConverter | None,
) -> EventBlock:
    events = []
    for event in fields.pop("events"):
        raw, ends = event.pop("raw", None), event.pop("end_time", None)
        if ends and converter is not None:
            name, spans = event["name"], zip(event["start_time"], ends, strict=True)
            raw = [converter(name, end) - converter(name, start) for start, end in spans]
        times = PerfData(raw) if raw else None
        events.append(Event(**event, perf_data=times, _delegate_metadata_parser=parser))
    return EventBlock(
        **fields, events=events, source_time_scale=scales[0], target_time_scale=scales[1]
    )


def warn_of(notes: Iterable[str]) -> None:
    """Notes name the command's flags, for which the caller has arguments."""
    for note in notes:
        text = re.sub("|".join(_ARGUMENT_BY_FLAG), lambda m: f"`{_ARGUMENT_BY_FLAG[m[0]]}`", note)
        warnings.warn(text, stacklevel=3)
