"""The progress line. A named pipe holds each command up for as long as its test needs."""

import contextlib
import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios
import tty

import pytest
from harness import BUILD, MODELS, etlens
from samples import random_calls, save_calls

pytestmark = pytest.mark.posix

MLP = MODELS / "mlp"
ERASE = b"\r\x1b[K"
DRAWN_LINE = re.compile(rb"\r(\[\d+ s\] [^\r\n\x1b]*)\x1b\[K")
PATIENCE_SECONDS = 120
PAST_THE_QUIET_START_SECONDS = 1


class Session:
    """A command whose standard output and error are one terminal."""

    def __init__(self, process, terminal):
        self.process, self.terminal, self.written = process, terminal, b""

    def read(self):
        assert select.select([self.terminal], [], [], PATIENCE_SECONDS)[0], self.written
        try:
            chunk = os.read(self.terminal, 65536)
        except OSError:  # How Linux says that the other end is closed.
            return False
        self.written += chunk
        return bool(chunk)

    def lines(self):
        return [line.decode() for line in DRAWN_LINE.findall(self.written)]

    def wait_for(self, pattern):
        while not any(re.search(pattern, line) for line in self.lines()):
            assert len(self.lines()) < 5 * PATIENCE_SECONDS and self.read(), self.written

    def lasting_text(self, status=0):
        """All but the progress lines, which must each have been erased before anything else."""
        while self.read():
            pass
        assert self.process.wait() == status
        erased = b"(?:%b)+%b" % (DRAWN_LINE.pattern, re.escape(ERASE))
        text = re.sub(erased, b"", self.written).decode()
        assert "\r" not in text and "\x1b" not in text
        return text


@contextlib.contextmanager
def on_terminal(*arguments, columns=500, term="xterm", cwd=None):
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    environment = os.environ | {"TERM": term, "NO_COLOR": "1", "COLUMNS": "500"}
    command = [BUILD / "etlens", *arguments]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment, cwd=cwd) as child:
        os.close(theirs)
        try:
            yield Session(child, ours)
        finally:
            child.kill()
            os.close(ours)


def named_pipe(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(path)
    return path


def test_line_is_erased_before_the_result(tmp_path):
    program = named_pipe(tmp_path / "model.pte")
    with on_terminal("verify", program) as session:
        session.wait_for("working")
        program.write_bytes((MLP / "model.pte").read_bytes())
        assert session.lasting_text() == etlens("verify", MLP / "model.pte").stdout


@pytest.mark.parametrize(
    ("source", "status", "start"),
    [("model.pte", 0, "note: No inputs"), ("facts.json", 2, "error:")],
)
def test_line_is_erased_before_a_message(tmp_path, source, status, start):
    program = named_pipe(tmp_path / "model.pte")
    with on_terminal("run", program) as session:
        session.wait_for("working")
        program.write_bytes((MLP / source).read_bytes())
        assert session.lasting_text(status).startswith(start)


def test_line_is_erased_before_a_file_that_is_the_terminal(tmp_path):
    program = named_pipe(tmp_path / "model.pte")
    with on_terminal("export", program, "--to", "dot", "-o", "/dev/stdout") as session:
        session.wait_for("working")
        program.write_bytes((MLP / "model.pte").read_bytes())
        assert session.lasting_text().startswith("digraph")


def test_run_counts_test_cases_and_repeats(tmp_path):
    named_pipe(tmp_path / "1" / "output_0.npy")
    with on_terminal("run", MLP / "model.bpte", "--repeat", "999", "--output-dir", tmp_path) as run:
        run.wait_for(r"\] running 1/2,000$")


def test_quantizing_counts_its_samples(tmp_path):
    samples = save_calls(tmp_path / "samples", random_calls((2, 8)))
    (samples / "3/input_0.npy").unlink()
    named_pipe(samples / "3/input_0.npy")
    flags = "--target=xnnpack", "--quantize=int8", "--calibrate", samples, "-o", tmp_path / "a.pte"
    with on_terminal("compile", MLP / "model.pt2", *flags) as session:
        session.wait_for(r"\] checking samples 3/20$")


@pytest.mark.parametrize(("command", "source"), [("compile", "model.pt2"), ("report", "model.pte")])
def test_names_stay_text(tmp_path, command, source):
    output = named_pipe(tmp_path / "a\x1b[2J\n.out")
    with on_terminal(command, MLP / source, "-o", output.name, cwd=tmp_path) as session:
        session.wait_for(re.escape(r"] writing a\x1b[2J\x0a.out") + "$")
        assert output.read_bytes()
        assert session.lasting_text()


def test_line_never_wraps(tmp_path):
    output = named_pipe(tmp_path / ("x" * 100))
    with on_terminal("report", MLP / "model.pte", "-o", output, columns=30) as session:
        session.wait_for("writing .*…$")
        assert max(map(len, session.lines())) == 29


def test_dumb_terminal_gets_no_line(tmp_path):
    program = named_pipe(tmp_path / "model.pte")
    with on_terminal("verify", program, term="dumb") as session:
        with program.open("wb") as pipe:
            assert not select.select([session.terminal], [], [], PAST_THE_QUIET_START_SECONDS)[0]
            pipe.write((MLP / "model.pte").read_bytes())
        assert session.lasting_text().encode() == session.written


def test_pipe_gets_no_line(tmp_path):
    program = named_pipe(tmp_path / "model.pte")
    command, environment = [BUILD / "etlens", "verify", program], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as child:
        with program.open("wb") as pipe:
            assert not select.select([child.stderr], [], [], PAST_THE_QUIET_START_SECONDS)[0]
            pipe.write((MLP / "model.pte").read_bytes())
        assert child.communicate()[1] == b""
    assert child.returncode == 0
