"""The one-page report, and the exports for other tools."""

import html
import warnings
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from etlens import _native
from etlens._names import printable
from etlens._requests import CallInputs, DebugBuffers, Unit, traced_files
from etlens._sources import PathLike, path_text
from etlens.profiling import label_keys


class Report:
    """A page that needs nothing else. A notebook shows it inline."""

    def __init__(self, overview: _native.Overview) -> None:
        self._overview = overview

    @cached_property
    def html(self) -> str:
        return self._overview.html()

    def save(self, path: PathLike) -> None:
        _native.File("report.html", self.html.encode()).save(path_text(path))

    def open(self, in_browser: bool = True) -> str:
        """Writes it to a private temporary file, opens that, and returns its URL."""
        return _native.view(
            _native.ViewRequest(overview=self._overview, no_browser=not in_browser)
        ).url

    def _repr_html_(self) -> str:
        return inline_frame(f'sandbox="allow-scripts" srcdoc="{html.escape(self.html)}"')

    def __repr__(self) -> str:
        return f"<etlens.Report of {printable(self._overview.title)}>"


def inline_frame(attributes: str) -> str:
    return f'<iframe {attributes} title="etlens" style="width:100%;height:720px;border:0"></iframe>'


def report(
    *files: Any,
    output: PathLike | None = None,
    values: DebugBuffers = (),
    inputs: Iterable[CallInputs] = (),
    method: str | None = None,
    title: str | None = None,
    source_unit: Unit | None = None,
    skip: int | None = None,
    run: int | None = None,
    group_by: str | Iterable[str] = (),
) -> Report:
    """Shows the graph, the time, the memory and the errors that the files tell of.

    Args:
        files, values, inputs: As for `compare`, but any one file is enough.
        output: Where to save the page.
        source_unit: What the device's clock counts; by default what the trace says, or ns.
        skip: Leaves out so many first calls, as a warm-up.
        run: The call on whose times the page opens, in place of their mean.
        group_by: Sets many traces side by side, as `inspect` does.
    """
    request = _native.ReportRequest(
        **traced_files(files, values, inputs),
        method=method,
        source_unit=source_unit,
        output=path_text(output),
        title=title,
        skip=skip,
        run=run,
        group_by=label_keys(group_by),
    )
    overview, problems = _native.report(request)
    for problem in problems:
        warnings.warn(problem, RuntimeWarning, stacklevel=2)
    return Report(overview)


def export(
    *files: Any,
    to: Literal["perfetto", "chrome", "model-explorer", "dot"],
    output: PathLike,
    values: DebugBuffers = (),
    inputs: Iterable[CallInputs] = (),
    method: str | None = None,
    source_unit: Unit | None = None,
) -> list[Path]:
    """Writes a trace or a graph for another tool. It takes what `report` does.

    Returns:
        `output`, and then the overlays that go beside it for Model Explorer.
    """
    request = _native.ExportRequest(
        **traced_files(files, values, inputs),
        method=method,
        source_unit=source_unit,
        to=to,
        output=path_text(output),
    )
    return [*map(Path, _native.export(request))]
