"""The plugin, in pytest runs of their own. Every port that a test names is its own."""

import pytest
from explorer import answers
from harness import MODELS

pytest_plugins = ["pytester"]

OTHER_CONFTEST = """
def pytest_addoption(parser):
    parser.addoption("--model_explore_host")
    parser.addoption("--model_explore_port")
"""


def run(pytester, *options):
    return pytester.runpytest_subprocess("-p", "etlens.pytest_plugin", *options)


@pytest.fixture(params=[None, "conftest", "deep/down/conftest"], ids=["alone", "first", "late"])
def project(request, pytester):
    """Perhaps with a conftest that has the options too, loaded at the start or while collecting."""
    if request.param:
        pytester.makepyfile(**{request.param: OTHER_CONFTEST})
    return pytester


@pytest.mark.parametrize("joint", ["=", " "])
def test_the_options_reach_the_fixture(project, server_port, joint):
    # The fixture is asked for last, so that a lost option cannot send it to the default ports.
    project.makepyfile(f"""
        def test_it(request):
            assert request.config.getoption("model_explore_host") == "127.0.0.1"
            assert int(request.config.getoption("model_explore_port")) == {server_port}
            view = request.getfixturevalue("visualize")(
                {str(MODELS / "mlp")!r}, no_open_in_browser=True
            )
            assert view.url.startswith("http://127.0.0.1:{server_port}/") and not view.owns_server
    """)
    options = f"--model_explore_host{joint}127.0.0.1 --model_explore_port{joint}{server_port}"
    run(project, *options.split()).assert_outcomes(passed=1)
    assert answers(server_port)


def test_without_options_nothing_clashes_and_the_fixture_works(project, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(project.path))
    project.makepyfile(f"""
        import sys
        sys.modules["model_explorer"] = None

        def test_it(visualize):
            view = visualize({str(MODELS / "mlp")!r}, no_open_in_browser=True)
            assert view.url.startswith("file:")
    """)
    run(project).assert_outcomes(passed=1)


def test_the_help_lists_the_options(project):
    run(project, "--help").stdout.fnmatch_lines(["*--model_explore_host*", "*_explore_port*"])


def test_a_server_that_the_fixture_starts_ends_with_the_test(pytester, port):
    pytester.makepyfile(f"""
        views = []

        def test_first(visualize, request):
            assert request.config.getoption("model_explore_port") == {port}
            views.append(visualize({str(MODELS / "mlp")!r}, no_open_in_browser=True))
            assert views[0].owns_server and ":{port}/" in views[0].url

        def test_second():
            assert not views[0].owns_server
    """)
    run(pytester, f"--model_explore_port={port}").assert_outcomes(passed=2)


def test_a_bad_port_is_a_usage_error(pytester):
    result = run(pytester, "--model_explore_port=many")
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*--model_explore_port*many*"])


def test_xdists_workers_get_the_options(project):
    project.makepyfile("""
        def test_it(request):
            assert int(request.config.getoption("model_explore_port")) == 1234
    """)
    run(project, "-n1", "--model_explore_port=1234").assert_outcomes(passed=1)
