"""Shows a model in Google's Model Explorer, or else as our report."""

import atexit
import html
import importlib.util
import sys
from typing import Any, Self

from etlens import _native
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
    page = x if isinstance(x, Report) else report(*x) if isinstance(x, list | tuple) else report(x)
    opens = not no_open_in_browser and not _is_in_notebook()
    if not host and port is None and importlib.util.find_spec("model_explorer") is None:
        return View(page, page.open(opens))
    command = [sys.executable, "-m", "model_explorer"]
    shown = page._overview.show_in_explorer(host or "", port, reuse_server, opens, command)
    if shown.has_server:
        atexit.register(shown.stop)
    return View(page, shown.url, shown)


def _is_in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")
