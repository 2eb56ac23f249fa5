"""`visualize`, against the real Model Explorer. Every port that a test names is its own."""

import subprocess
import sys
import types
from pathlib import Path
from urllib.parse import unquote, urlsplit

import etlens
import pytest
from explorer import answers, uploaded_graphs, wait_until
from fixture_calls import inputs
from harness import MODELS

MLP = MODELS / "mlp"


def traced_program():
    program = etlens.compile(MLP / "model.pt2", trace=True)
    program(*inputs("mlp"))
    return program


SUBJECTS = {
    "folder": lambda: MLP,
    "export": lambda: MLP / "model.pt2",
    "list": lambda: [MLP / "model.etrecord", MLP / "run.etdp"],
    "program": traced_program,
    "report": lambda: etlens.report(MLP),
}


@pytest.mark.parametrize("subject", SUBJECTS)
def test_a_named_server_gets_the_graph(subject, server_port):
    view = etlens.visualize(SUBJECTS[subject](), "127.0.0.1", server_port, no_open_in_browser=True)
    assert "layer10" in uploaded_graphs(view.url)
    assert f'src="http://127.0.0.1:{server_port}/' in view._repr_html_()
    assert not view.owns_server


def test_a_local_server_is_reused_and_left_running(server_port):
    with etlens.visualize(MLP, port=server_port, no_open_in_browser=True) as view:
        assert urlsplit(view.url).port == server_port
    assert answers(server_port)


@pytest.mark.usefixtures("port")
def test_a_new_server_stands_beside_a_running_one_until_it_is_closed(server_port):
    with etlens.visualize(MLP, None, server_port, False, True) as view:
        new_port = urlsplit(view.url).port
        assert view.owns_server and new_port != server_port
        assert "layer10" in uploaded_graphs(view.url)
    assert not view.owns_server and not answers(new_port)


def test_a_new_server_outlives_its_view_but_not_python(port):
    script = (
        "import etlens, gc, socket\n"
        f"etlens.visualize({str(MLP)!r}, port={port}, no_open_in_browser=True)\n"
        f"gc.collect(); socket.create_connection(('127.0.0.1', {port})).close()"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    assert not answers(port)


def test_with_a_host_no_server_is_started(port):
    with pytest.raises(etlens.Error, match=f"--host 127.0.0.1 --port {port}"):
        etlens.visualize(MLP, "127.0.0.1", port)


@pytest.mark.parametrize("number", [0, -1, 65536])
def test_a_bad_port_is_refused(number):
    with pytest.raises(etlens.Error, match="is not a port"):
        etlens.visualize(MLP, "127.0.0.1", number)


@pytest.fixture
def opened(monkeypatch, tmp_path):
    """Hides Model Explorer. Gives the file to which a fake browser writes its argument."""
    browser = tmp_path / "browser"
    browser.write_text('#!/bin/sh\nprintf %s "$1" >"$0.part" && mv "$0.part" "$0.txt"\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setitem(sys.modules, "model_explorer", None)
    return tmp_path / "browser.txt"


def test_without_model_explorer_the_report_opens(opened):
    view = etlens.visualize(traced_program())
    assert Path(unquote(urlsplit(view.url).path)).read_text() == view.report.html
    wait_until(opened.exists)
    assert opened.read_text() == view.url


def test_a_notebook_shows_it_inline_instead(opened, monkeypatch):
    shell = types.SimpleNamespace(kernel=object())
    monkeypatch.setitem(sys.modules, "IPython", types.SimpleNamespace(get_ipython=lambda: shell))
    view = etlens.visualize(MLP)
    assert view._repr_html_() == view.report._repr_html_()
    assert not opened.exists()
