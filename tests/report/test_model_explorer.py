"""`etlens view`, against the real Model Explorer. Every port that a test names is its own."""

import http.server
import signal
import stat
import threading
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from browser import chromium
from explorer import PATIENCE_SECONDS, answers, dead_port, running, wait_until
from harness import BUILD, FAULTS, MODELS, etlens, etlens_json, refusal
from playwright.sync_api import expect

WRONG = FAULTS / "wrong_middle_weight"


@pytest.fixture
def port():
    with dead_port() as number:
        yield number


def viewing(files, port, temporary_folder, *options):
    command = [BUILD / "etlens", "view", files, "--local-ports", port, "--no-browser", *options]
    return running(command, temporary_folder)


@pytest.fixture(scope="module")
def browser():
    with chromium("--enable-unsafe-swiftshader") as instance:  # The graph is drawn with WebGL.
        yield instance


@contextmanager
def explorer_page(browser, url):
    origin = f"http://{urlsplit(url).netloc}/"
    with browser.new_context(viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.route(lambda address: not address.startswith(origin), lambda route: route.abort())
        page = context.new_page()
        page.goto(url)
        yield page


def expect_text(page, selector, *texts):
    for text in texts:
        expect(page.locator(selector)).to_contain_text(text, timeout=PATIENCE_SECONDS * 1000)


def test_a_new_server_shows_the_graph_and_stops_with_etlens(browser, port, tmp_path):
    with viewing(WRONG, port, tmp_path) as process:
        with explorer_page(browser, process.stdout.readline().strip()) as page:
            expect_text(page, "info-panel", "time (ms)", "max abs error", "result bytes")
            expect_text(page, "node-data-provider-summary-panel", "addmm")
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_SECONDS) == 0
    assert not answers(port)
    assert not list(tmp_path.iterdir())


def test_a_local_server_is_reused(browser, server_port):
    shown = etlens_json("view", MODELS / "cond", "--local-ports", server_port, "--no-browser")
    assert not shown["started_server"]
    with explorer_page(browser, shown["url"]) as page:
        expect_text(page, "node-data-provider-summary-panel", "time (ms)", "cond")
    assert answers(server_port)


def test_a_new_server_can_stand_beside_a_running_one(server_port, tmp_path):
    with viewing(MODELS / "mlp", server_port, tmp_path, "--new-server") as process:
        assert urlsplit(process.stdout.readline()).port not in (None, server_port)
        process.terminate()
        assert process.wait(PATIENCE_SECONDS) == 0
    assert answers(server_port)


def test_the_server_stops_when_etlens_is_killed(port, tmp_path):
    with viewing(MODELS / "mlp", port, tmp_path) as process:
        assert process.stdout.readline().startswith(f"http://127.0.0.1:{port}/")
        process.kill()
        wait_until(lambda: not answers(port))
    assert not list(tmp_path.iterdir())


@pytest.fixture
def fake_browser(tmp_path):
    """The environment that names it, and the file to which it writes its arguments."""
    program = tmp_path / "browser"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" >"$0.part" && mv "$0.part" "$0.txt"\n')
    program.chmod(0o755)
    return {"BROWSER": f"{program} --new-tab", "TMPDIR": str(tmp_path)}, tmp_path / "browser.txt"


def test_a_named_server_gets_the_graph_and_the_browser_its_url(server_port, fake_browser):
    environment, arguments = fake_browser
    place = ["--host", "127.0.0.1", "--port", server_port]
    url = etlens("view", MODELS / "mlp", *place, env=environment).stdout.strip()
    assert url.startswith(f"http://127.0.0.1:{server_port}/?data=")
    wait_until(arguments.exists)
    assert arguments.read_text().splitlines() == ["--new-tab", url]


def test_the_report_opens_from_a_private_folder(fake_browser):
    environment, arguments = fake_browser
    report = Path(etlens("view", MODELS / "mlp", env=environment).stdout.strip())
    assert "<html" in report.read_text()
    assert stat.S_IMODE(report.parent.stat().st_mode) == 0o700
    wait_until(arguments.exists)
    assert arguments.read_text().splitlines() == ["--new-tab", report.as_uri()]


def test_without_a_browser_the_path_is_still_printed(tmp_path):
    nothing = {"BROWSER": "", "PATH": str(tmp_path), "TMPDIR": str(tmp_path)}
    result = etlens("view", MODELS / "mlp", env=nothing)
    assert Path(result.stdout.strip()).exists()
    assert "set BROWSER" in result.stderr


def failure_to_start(port, folder):
    environment = {"PATH": str(folder), "TMPDIR": str(folder)}
    result = etlens("view", MODELS / "mlp", "--local-ports", port, status=2, env=environment)
    assert not list(folder.glob("etlens-*"))
    return result.stderr


def test_a_missing_package_is_named(port, tmp_path):
    assert "pip install ai-edge-model-explorer" in failure_to_start(port, tmp_path)


def test_a_server_that_fails_to_start_is_quoted(port, tmp_path):
    program = tmp_path / "model-explorer"
    program.write_text("#!/bin/sh\necho No module named flask >&2\nexit 1\n")
    program.chmod(0o755)
    assert "did not start: No module named flask" in failure_to_start(port, tmp_path)


def test_a_dead_server_is_named(port):
    line = refusal("view", MODELS / "mlp", "--port", port)
    assert f"`model-explorer --host 127.0.0.1 --port {port}`" in line


def test_another_kind_of_server_is_sent_nothing():
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            line = refusal("view", MODELS / "mlp", "--port", server.server_port)
        finally:
            server.shutdown()
    assert "no Model Explorer answers" in line
    assert requests == ["/check_health"]


@pytest.mark.parametrize("option", ["--port=0", "--port=65536", "--local-ports=9-8"])
def test_bad_ports_are_refused(option):
    assert "is not a" in refusal("view", MODELS / "mlp", option)
