"""Shows a model in Google's Model Explorer, or else as our report."""

import atexit
import html
import importlib.util
import sys
from collections.abc import Iterable
from typing import Any, Self

from etlens import _native
from etlens._requests import CallInputs, DebugBuffers, Unit
from etlens.reports import Report, inline_frame, report


class View:
    """Where a model is shown. A notebook shows it inline."""

    def __init__(self, report: Report, url: str, explorer: _native.Shown | None = None) -> None:
        self.report = report
        self.url = url
        self._explorer = explorer

    @property
    def owns_server(self) -> bool:
        """Whether a server was started for it. That runs until `close`, or Python's exit."""
        return self._explorer is not None and self._explorer.has_server

    def close(self) -> None:
        """Stops the server, if one was started for it."""
        if self._explorer is not None:
            self._explorer.stop()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _repr_html_(self) -> str:
        if self._explorer is None:
            return self.report._repr_html_()
        return inline_frame(f'src="{html.escape(self.url)}"')

    def __repr__(self) -> str:
        return f"<etlens.View at {self.url}>"


def visualize(
    x: Any,
    host: str | None = None,
    port: int | None = None,
    reuse_server: bool = True,
    no_open_in_browser: bool = False,
) -> View:
    """Shows a model: in Model Explorer if that is installed or `host` or `port` names one.

    Args:
        x: An ExportedProgram, upstream's edge or ExecuTorch program manager, a `Program` with what
            it has traced, a `Report`, a path, or a list of those.
        host: Of a Model Explorer that is running. Then none is started.
        port: That server's, by default 8080. Without a host, the one local port on which to look
            for a server or to start one, instead of 8080 to 8099.
        reuse_server: Use a local server if one answers, instead of starting one.
        no_open_in_browser: Leave the result's `url` to the caller. A notebook never opens it.
    """
    if port is not None and not 0 < port < 1 << 16:
        raise _native.Error(f"{port} is not a port. Pass a number from 1 to 65535.")
    has_explorer = importlib.util.find_spec("model_explorer") is not None
    return view(
        *(x if isinstance(x, list | tuple) else [x]),
        no_browser=no_open_in_browser,
        model_explorer=has_explorer,
        host=host,
        port=port if host else None,
        new_server=not reuse_server and not host and (port is not None or has_explorer),
        local_ports=None if host else port,
    )


def view(
    *files: Any,
    values: DebugBuffers = (),
    inputs: Iterable[CallInputs] = (),
    method: str | None = None,
    source_unit: Unit | None = None,
    no_browser: bool = False,
    model_explorer: bool = False,
    host: str | None = None,
    port: int | None = None,
    new_server: bool = False,
    local_ports: int | str | None = None,
) -> View:
    """Shows a model as the report, or in Model Explorer. `visualize` has upstream's arguments.

    Args:
        files: What `report` takes, or one `Report`.
        no_browser: Leave the result's `url` to the caller. A notebook never opens it.
        model_explorer: Show the graph there. The rest imply it.
        host, port: Of a running server.
        new_server: Start a server even if a local one answers.
        local_ports: Where to look for a local server or start one, such as "8080-8099".
    """
    if len(files) == 1 and isinstance(files[0], Report):
        page = files[0]
    else:
        page = report(*files, values=values, inputs=inputs, method=method, source_unit=source_unit)
    request = _native.ViewRequest(
        overview=page._overview,
        no_browser=no_browser or _is_in_notebook(),
        model_explorer=model_explorer,
        host=host,
        port=None if port is None else str(port),
        new_server=new_server,
        local_ports=None if local_ports is None else str(local_ports),
        server_command=[sys.executable, "-m", "model_explorer"],
    )
    shown = _native.view(request)
    if shown.has_server:
        atexit.register(shown.stop)
    return View(page, shown.url, None if shown.is_report else shown)


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
