"""Starts the real Model Explorer, on ports that the test holds."""

import json
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

TOOLS = Path(sys.prefix).parent / "tools" / "bin"  # Upstream's environment lies beside this one.
PATIENCE_SECONDS = 90


@contextmanager
def dead_port():
    """Held, so that nobody else takes it, but refusing every connection. A server can still listen
    there, since both allow the address to be reused."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def answers(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@contextmanager
def running(command, temporary_folder):
    # The server asks PyPI for its newest release. A dead proxy keeps that on loopback.
    with dead_port() as proxy:
        environment = {
            "PATH": str(TOOLS),
            "TMPDIR": str(temporary_folder),
            "https_proxy": f"http://127.0.0.1:{proxy}",
        }
        words = list(map(str, command))
        with subprocess.Popen(words, env=environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def explorer_server(temporary_folder):
    """Gives its port."""
    with dead_port() as port:
        command = [TOOLS / "model-explorer", "--host=127.0.0.1", f"--port={port}"]
        with running([*command, "--no_open_in_browser"], temporary_folder):
            wait_until(lambda: answers(port))
            yield port


def uploaded_graphs(url):
    """The text of the file that the server will draw for `url`."""
    (model,) = json.loads(parse_qs(urlsplit(url).query)["data"][0])["models"]
    return Path(model["url"]).read_text()
