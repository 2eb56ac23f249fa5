"""The `visualize` fixture, and the options that point it at a running Model Explorer."""

import argparse
from collections.abc import Callable, Generator, Iterator
from typing import Any

import pytest

from etlens import visualization

_OPTIONS: dict[str, dict[str, Any]] = {
    "--model_explore_host": {"help": "show models in the Model Explorer that runs on this host"},
    "--model_explore_port": {"help": "the port of that server, or of a local one", "type": int},
}


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None]:
    """ExecuTorch's conftests have the same options, and pytest refuses one that is declared twice.

    Such a conftest may be loaded as late as collection. So those that the first conftests leave
    undeclared are taken out of the arguments, and their values put where pytest would put them.
    """
    yield
    ours = {name: settings for name, settings in _OPTIONS.items() if not _is_declared(parser, name)}
    if early_config.known_args_namespace.help:  # Nothing is collected then.
        for name, settings in ours.items():
            parser.getgroup("etlens").addoption(name, **settings)
        return
    reader = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, settings in ours.items():
        reader.add_argument(name, default=argparse.SUPPRESS, **settings)
    try:
        _, args[:] = reader.parse_known_args(args, early_config.option)
    except argparse.ArgumentError as error:
        raise pytest.UsageError(str(error)) from None


def _is_declared(parser: pytest.Parser, name: str) -> bool:
    return name not in parser.parse_known_and_unknown_args([name, "1"])[1]


@pytest.fixture
def visualize(request: pytest.FixtureRequest) -> Iterator[Callable[..., visualization.View]]:
    """`etlens.visualize`, on the server of the options. One that it starts ends with the test."""
    host = request.config.getoption("model_explore_host", None)
    port = request.config.getoption("model_explore_port", None)
    views: list[visualization.View] = []

    def show(x: Any, **options: Any) -> visualization.View:
        defaults: dict[str, Any] = {"host": host or None, "port": int(port) if port else None}
        views.append(visualization.visualize(x, **defaults | options))
        return views[-1]

    yield show
    for view in views:
        view.close()
