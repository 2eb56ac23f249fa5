"""The Inspector itself."""

import io
import os
import sys
from collections import Counter
from collections.abc import Iterable
from enum import Enum
from typing import IO, TYPE_CHECKING, Any

from etlens import _native
from etlens._names import offer_of_names
from etlens._requests import CallInputs, traced_files
from etlens._sources import HasFiles, PathLike, is_etrecord
from etlens.inspector import _gap, _loading
from etlens.inspector._events import EventBlock, MetadataParser, TimeScale
from etlens.inspector._metrics import Metric, metric_named
from etlens.inspector._tables import Row, data_frame, require_pandas, table_text, write_tsv

if TYPE_CHECKING:
    import pandas as pd

_EDGE_GRAPH_MODULE = "edge_dialect_graph_module"
_EDGE_PROGRAM = "edge_dialect_exported_program"
_UNPRINTED = {"raw", "delegate_debug_identifier", "stack_traces", "module_hierarchy", "debug_data"}


class InconsistentRunsError(AssertionError):
    """Runs of one block logged different values, and the Inspector was told to be strict."""


class Inspector:
    """A trace's events, merged over runs and joined with the model. It stands in for upstream's.

    Tensors are torch's if the process has imported torch, and otherwise NumPy arrays. Whatever
    casts doubt on the numbers is raised as a warning.

    Args:
        etdump_path: A trace, or an `etlens.Program` that was traced, which brings all its files.
        etdump_data: The trace's bytes, instead.
        etrecord: A path, bytes or upstream's ETRecord. It adds operators, modules and source lines.
        source_time_scale: The unit of the device's clock. By default a trace that records its unit
            is taken at its word.
        target_time_scale: The unit of the results.
        debug_buffer_path: The logged tensors' data; by default `<trace stem>.bin`, if it exists.
        delegate_metadata_parser: Makes a list or a dict of a backend's bytes for one event.
        delegate_time_scale_converter: Gives a backend's timestamp in the target unit, from the
            event's name and the ticks.
        enable_module_hierarchy: Has no effect: events always have their modules.
        reference_graph_name: Events always take their nodes from the edge graph.
        strict: Raises InconsistentRunsError, rather than warning, if runs of one block differ in
            their values.
        program: The .pte, which names prim ops and kernels that were registered by hand.
        method: Keeps only this method's calls.
        run: Which run of each block gives the values.
        test_case: Which of the record's reference outputs apply, if the trace does not say.
    """

    def __init__(
        self,
        etdump_path: PathLike | HasFiles | None = None,
        etdump_data: bytes | None = None,
        etrecord: Any = None,
        source_time_scale: Enum | str = TimeScale.NS,
        target_time_scale: Enum | str = TimeScale.MS,
        debug_buffer_path: PathLike | None = None,
        delegate_metadata_parser: MetadataParser | None = None,
        delegate_time_scale_converter: _loading.TimeConverter | None = None,
        enable_module_hierarchy: bool = False,
        reference_graph_name: str = _EDGE_GRAPH_MODULE,
        *,
        strict: bool = False,
        program: PathLike | bytes | None = None,
        method: str | None = None,
        run: int = 0,
        test_case: int | None = None,
    ) -> None:
        source, target = map(_loading.time_scale, (source_time_scale, target_time_scale))
        if (source is TimeScale.CYCLES) != (target is TimeScale.CYCLES):
            raise RuntimeError("Cycles convert only to cycles: set both time scales, or neither.")
        if min(run, test_case or 0) < 0:
            raise ValueError("`run` and `test_case` count from 0.")
        self._sources, self._values = _loading.files_to_inspect(
            etdump_path, etdump_data, etrecord, program, debug_buffer_path
        )
        self._etrecord = etrecord
        self._method = method

        request = _native.InspectRequest(
            files=self._sources,
            values=self._values[0] if self._values else None,
            source_unit=None if source is TimeScale.NS else source.value,
            unit=None if target is TimeScale.MS else target.value,
            method=method,
            run=run,
            test_case=test_case,
            merge_shapes=True,  # As upstream does.
        )
        self._inspection = inspection = _native.Inspection(request)
        if source is TimeScale.NS:
            source = TimeScale(inspection.recorded_unit or source)
        scales = source, TimeScale(inspection.unit)
        self.event_blocks: list[EventBlock] = [
            _loading.block_from(
                fields, scales, delegate_metadata_parser, delegate_time_scale_converter
            )
            for fields in inspection.blocks("torch" in sys.modules)
        ]
        if strict:
            self._require_consistent_runs()
        _loading.warn_of(inspection.notes)
        if reference_graph_name != _EDGE_GRAPH_MODULE:
            _loading.warn_of([f"Events have the edge graph's nodes, not {reference_graph_name}'s."])

    def to_dataframe(
        self, include_units: bool = True, include_delegate_debug_data: bool = False
    ) -> "pd.DataFrame":
        """A row for each event of each block. It needs pandas.

        An OPERATOR_CALL row holds the time of the kernel's own row, and that of calling it.

        Args:
            include_units: Names the statistics like "p10 (ms)".
            include_delegate_debug_data: Adds `delegate_debug_metadata`, or a column for each key
                of the dicts that `delegate_metadata_parser` gives.
        """
        options = include_units, include_delegate_debug_data
        return data_frame([row for block in self.event_blocks for row in block._rows(*options)])

    def print_data_tabular(
        self,
        file: IO[str] | None = None,
        include_units: bool = True,
        include_delegate_debug_data: bool = False,
    ) -> None:
        """Prints the frame without its bulky columns, and with one row for each operator."""
        print(table_text(self._brief_rows(include_units, include_delegate_debug_data)), file=file)

    def save_data_to_tsv(
        self,
        file: IO[str] | PathLike,
        include_units: bool = True,
        include_delegate_debug_data: bool = False,
    ) -> None:
        """Writes the rows of `print_data_tabular` to a stream or a path."""
        rows = self._brief_rows(include_units, include_delegate_debug_data)
        if not isinstance(file, str | os.PathLike):
            return write_tsv(rows, file)
        text = io.StringIO()
        write_tsv(rows, text)
        _native.File("events.tsv", text.getvalue().encode()).save(os.fspath(file))

    def find_total_for_module(self, module_name: str) -> float:
        """The mean time of a module's operators, summed over the blocks, in the target unit.

        The name is any run of whole parts of a module's path, as in "attention" or "layers.0". A
        delegate call that does not time its parts counts in full for each module inside it. A name
        that matches nothing gives 0, with a warning.
        """
        total = self._inspection.module_time(module_name)
        if total is None:
            _loading.warn_of([self._inspection.unknown_module_warning(module_name)])
        return total or 0.0

    def calculate_numeric_gap(
        self,
        distance: str | Metric | _gap.Comparator,
        disable_debug_handle_valdiation: bool = False,
        reference_graph: Any = None,
        *,
        inputs: Iterable[CallInputs] = (),
        run: int | None = None,
    ) -> "pd.DataFrame":
        """A row for each traced result of an operator, with its distance from the reference.

        A gap includes the error that an operator inherits. The frame's `attrs["verdict"]` names
        the first operator that is itself at fault, as `etlens.compare` does. Files that were
        given by path are opened again.

        Args:
            distance: "MSE", "L1" or "SNR"; a function of the reference and the result; or an
                object with that function as `element_compare`, and perhaps `preprocessing`.
            disable_debug_handle_valdiation: Has no effect: graphs are not paired by handle.
            reference_graph: By default the edge graph. Otherwise "exported_program", the name of
                another graph in the record, a .pt2 or an ExportedProgram.
            inputs: Those of each call, where neither the trace nor the record has them.
            run: The call to show, instead of the first that diverges, or else the first.
        """
        metric = metric_named(distance) if isinstance(distance, str) else distance
        metric = metric.element_compare if isinstance(metric, _gap.Comparator) else metric
        if not callable(metric):
            raise TypeError("distance takes a metric's name, a function or a comparator.")
        if not self._inspection.has_record:
            raise ValueError("A numeric gap needs the export's record: pass `etrecord`.")
        require_pandas()
        graph_name, references = self._reference(reference_graph)
        values: list[Any] = self._values
        files = traced_files([*self._sources, *references], values, inputs)
        request = _native.CompareRequest(**files, method=self._method, run=run)
        found = _native.paired_results(request, graph_name, as_torch="torch" in sys.modules)
        _loading.warn_of(found["notes"])

        blocks = (block for block in self.event_blocks if block.method == found["method"])
        rows = _gap.paired_rows(found["rows"], blocks)
        comparator: Any = distance
        if getattr(comparator, "inspector", self) is None:
            comparator.inspector = self
        if hasattr(comparator, "preprocessing"):
            rows = _gap.preprocessed(rows, comparator)
        frame = data_frame([_gap.with_gap(row, metric) for row in rows], _gap.GAP_COLUMNS)
        frame.attrs["verdict"] = found["verdict"]
        return frame

    def get_exported_program(self, graph: str | None = None) -> Any:
        """The edge program, or an extra one of the record's. None unless `etrecord` was given.

        Only upstream can build these objects, so its `executorch.devtools` must be imported.
        """
        if self._etrecord is None:
            return None
        if not is_etrecord(self._etrecord):
            if "executorch.devtools" not in sys.modules:
                raise _native.Error("only upstream can load it. Import executorch.devtools first.")
            parse = sys.modules["executorch.devtools"].parse_etrecord
            record = self._etrecord
            self._etrecord = parse(io.BytesIO(record) if isinstance(record, bytes) else record)
        if graph is None:
            return self._etrecord.edge_dialect_program
        return (self._etrecord.graph_map or {}).get(graph)

    def _require_consistent_runs(self) -> None:
        if found := self._inspection.disagreement():
            block, run, instruction = found
            place = f"instruction {instruction}" if instruction >= 0 else "the outputs"
            raise InconsistentRunsError(
                f"In block {block} ({self.event_blocks[block].name}), run {run} logged other "
                f"values than run 0, from {place} on. Leave out `strict` to load the trace anyway."
            )

    def _brief_rows(self, include_units: bool, include_delegate_debug_data: bool) -> list[Row]:
        rows = []
        for block in self.event_blocks:
            events_at = Counter(event._instruction_id for event in block.events)
            full_rows = block._rows(include_units, include_delegate_debug_data)
            for event, row in zip(block.events, full_rows, strict=True):
                if event.name == "OPERATOR_CALL":
                    if events_at[event._instruction_id] > 1:
                        continue
                    row["event_name"] = event.operator or event.name  # A prim op has no other row.
                rows.append({key: cell for key, cell in row.items() if key not in _UNPRINTED})
        return rows

    def _reference(self, graph: Any) -> tuple[str, list[Any]]:
        """The name of a graph in the record, or else the files that hold the reference."""
        if not isinstance(graph, str) or graph.endswith(".pt2"):
            return "", [] if graph is None else [graph]
        if graph == _EDGE_PROGRAM:
            return "", []
        names = self._inspection.graph_names()
        for name in graph, f"{graph}/forward":
            if name in names:
                return name, []
        raise ValueError(f"The record has no graph {graph!r}. {offer_of_names(graph, names)}")
