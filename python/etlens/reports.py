"""The one-page report."""

import html
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from etlens import _native
from etlens._names import printable
from etlens._requests import CallInputs, DebugBuffers, request_for
from etlens._sources import PathLike, path_text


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
        return self._overview.show_report(in_browser).url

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
) -> Report:
    """Shows the graph, the time, the memory and the errors that the files tell of.

    Args:
        files, values, inputs: As for `compare`, but any one file is enough.
        output: Where to save the page.
    """
    request = request_for(files, values, inputs)
    made = Report(_native.overview(request, method or "", title or "", path_text(output)))
    if output is not None:
        made.save(output)
    return made
