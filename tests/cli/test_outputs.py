"""Outputs appear whole and together or not at all, and never in place of an input."""

import os
import resource
import shutil
import signal
import stat
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from harness import BUILD, IS_WINDOWS, MODELS, etlens

ETLENS = BUILD / "etlens"
# Each writes to OUT, and some to other files as well.
WRITERS = [
    "compile model.pt2 -o OUT --record new.etrecord --weights new.ptd",
    "compile model.pt2 -o new.pte --record OUT --weights new.ptd",
    "compile model.pt2 -o new.pte --record new.etrecord --weights OUT",
    "run model.pte --inputs io/0 --trace OUT --values new.bin --output-dir new/outputs",
    "run model.pte --inputs io/0 --trace new.etdp --values OUT --output-dir new/outputs",
    "run model.pte --input io/0/input_0.npy --trace OUT",
    "bundle model.pte --inputs io/0 -o OUT",
    "plan ./model.pte model.etrecord -o OUT",
    "plan buffers.csv -o OUT",
    "inspect run.etdp model.etrecord --values run.bin --tsv_path OUT",
    "compare run.etdp model.etrecord --values run.bin --inputs io/0 --reduce OUT",
    "report run.etdp model.etrecord --values run.bin --inputs io/0 -o OUT",
    "export run.etdp model.etrecord --to dot -o OUT",
    "export run.etdp model.etrecord --to model-explorer -o OUT",
]
DOT = "export model.etrecord --to dot -o OUT"


@pytest.fixture(autouse=True)
def build(tmp_path, monkeypatch):
    """The current folder holds a build with a fault, so that compare has something to reduce."""
    shutil.copytree(MODELS.parent / "faults" / "wrong_middle_weight", tmp_path, dirs_exist_ok=True)
    shutil.copy(MODELS / "mlp" / "model.pt2", tmp_path)
    (tmp_path / "buffers.csv").write_text("id,lower,upper,size\na,0,2,8\nb,1,3,8\n")
    monkeypatch.chdir(tmp_path)


def words(command, output="out"):
    return [str(output) if word == "OUT" else word for word in command.split()]


def snapshot():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def failure(arguments, **options):
    """The message of a command that must fail and leave every file as it was."""
    before = snapshot()
    result = subprocess.run([ETLENS, *arguments], capture_output=True, text=True, **options)
    assert result.returncode == 2, result.stderr
    assert snapshot() == before
    return result.stderr.splitlines()[-1]


def size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.posix
def test_a_full_disk(command):
    message = failure(words(command, "/dev/full"))
    assert "/dev/full: cannot write it: No space left on device. Make room" in message


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.posix
def test_a_limit_that_only_the_largest_output_passes(command):
    inputs = snapshot()
    etlens(*words(command), status=int(command.startswith("compare")))
    outputs = [path for path, content in snapshot().items() if content and path not in inputs]
    largest = max(path.stat().st_size for path in outputs)
    for path in outputs:
        path.write_text("old")
    message = failure(words(command), preexec_fn=size_limit(largest * 9 // 10))
    assert "cannot write it: File too large" in message


def test_a_full_standard_output():
    with open("/dev/full", "w") as full:
        result = subprocess.run([ETLENS, "show", "model.pte"], stdout=full, stderr=subprocess.PIPE)
    assert result.returncode == 2 and b"standard output: cannot write" in result.stderr


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_an_output_that_is_an_input(command, link):
    named = [Path(word) for word in command.split() if os.path.exists(word)]
    inputs = [file for path in named for file in (path.iterdir() if path.is_dir() else [path])]
    assert inputs
    for index, path in enumerate(inputs):
        if link:
            link(path, f"link{index}")
        message = failure(words(command, f"link{index}" if link else path))
        assert "Write to another file" in message


def test_an_output_folder_that_holds_an_input():
    os.makedirs("outputs/0")
    given = shutil.copy("io/0/input_0.npy", "outputs/0/output_0.npy")
    assert "an input" in failure(["run", "model.pte", "--input", given, "--output-dir", "outputs"])


def test_two_names_for_one_output():
    os.symlink("a", "link")
    for other in "./a", "A" if IS_WINDOWS else "link":
        assert "same name" in failure(words("compile model.pt2 -o a --record OUT", other))
        assert "same name" in failure(words("compile model.pt2 -o a --weights OUT", other))
        assert "same name" in failure(words("run model.pte --trace a --values OUT", other))


@pytest.mark.posix
def test_a_failure_to_replan_in_place_keeps_the_program():
    failure(words("plan model.pte -o model.pte"), preexec_fn=size_limit(100))


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.posix
def test_a_link_is_written_through(exists):
    os.symlink("target", "io/link")
    os.symlink("io/link", "out")
    if exists:
        Path("io/target").write_text("old")
    etlens(*words(DOT))
    assert Path("out").is_symlink() and Path("io/target").read_text().startswith("digraph")


def test_names_that_cannot_be_written():
    for name, cause in {"io": "directory", "no/x": "No such"}.items():
        assert cause in failure(words(DOT, name))


@pytest.mark.posix
def test_a_loop_of_links():
    os.symlink("loop", "loop")
    assert "symbolic links" in failure(words(DOT, "loop"))


def test_the_longest_name():
    etlens(*words(DOT, "n" * 255))
    assert Path("n" * 255).read_text().startswith("digraph")


@pytest.mark.posix
def test_permissions_are_kept_and_honoured():
    out = Path("out")
    subprocess.run([ETLENS, *words(DOT)], umask=0o027, check=True)
    assert stat.S_IMODE(out.stat().st_mode) == 0o640
    owner = (1234, 5678) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown(out, *owner)
    for mode in 0o600, 0o775, 0o444:
        out.chmod(mode)
        if os.access(out, os.W_OK):  # As root always may.
            etlens(*words(DOT))
        else:
            assert "Permission denied" in failure(words(DOT))
        found = out.stat()
        assert (stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == (mode, *owner)


@pytest.mark.posix
def test_standard_output_gets_the_file_and_nothing_else():
    etlens(*words(DOT))
    graph = Path("out").read_text()
    piped = etlens(*words(DOT, "/dev/fd/1"))
    assert piped.stdout == graph and "Wrote" in piped.stderr
    os.symlink("/dev/fd/1", "stdout")  # As /dev/stdout is, which a fault here would replace.
    with open("out", "a") as appended:
        subprocess.run([ETLENS, *words(DOT, "stdout")], stdout=appended, check=True)
    assert Path("out").read_text() == graph * 2


PARENTS = {
    "default": None,
    "ignoring": lambda: signal.signal(signal.SIGPIPE, signal.SIG_IGN),
    "blocking": lambda: signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGPIPE]),
}


@pytest.mark.parametrize("parent", PARENTS)
@pytest.mark.parametrize("command", ["--help", "operators", "show model.pte", *WRITERS])
@pytest.mark.posix
def test_a_closed_pipe(command, parent):
    before = snapshot()
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        result = subprocess.run(
            [ETLENS, *words(command, "/dev/stdout")],
            stdout=pipe,
            stderr=subprocess.PIPE,
            preexec_fn=PARENTS[parent],
        )
    assert (result.returncode, result.stderr) == (-signal.SIGPIPE, b"")
    assert snapshot() == before


@contextmanager
def waiting_on_a_pipe(command, partial_files, ignored=None):
    """The command, stuck where it opens OUT, a named pipe, with other outputs unfinished."""

    def set_signals():
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, signal.SIG_IGN if number == ignored else signal.SIG_DFL)

    os.mkfifo("out")
    with subprocess.Popen(
        [ETLENS, *words(command)], stderr=subprocess.PIPE, text=True, preexec_fn=set_signals
    ) as process:
        try:
            while len(list(Path().rglob("*.partial"))) < partial_files:
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.005)
            yield process
        finally:
            process.kill()
            os.remove("out")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("command", [WRITERS[2], WRITERS[3]])
@pytest.mark.posix
def test_a_signal_takes_unfinished_outputs_along(command, number):
    for name in "new.pte", "new.bin":
        Path(name).write_text("old")
    before = snapshot()
    with waiting_on_a_pipe(command, partial_files=2) as process:
        process.send_signal(number)
        assert (process.wait(), process.stderr.read()) == (-number, "")
    assert snapshot() == before


@pytest.mark.posix
def test_nohup_is_honoured():
    with waiting_on_a_pipe(WRITERS[2], partial_files=2, ignored=signal.SIGHUP) as process:
        process.send_signal(signal.SIGHUP)
        reader = os.open("out", os.O_RDONLY | os.O_NONBLOCK)
        assert process.wait() == 0 and os.read(reader, 8)[4:] == b"FT01"
        os.close(reader)
    assert Path("new.pte").exists()


@pytest.mark.posix
def test_an_input_that_is_cut_short_while_in_use():
    names = set(snapshot())
    with waiting_on_a_pipe(WRITERS[2], partial_files=2) as process:
        os.truncate("model.pt2", 0)
        reader = os.open("out", os.O_RDONLY | os.O_NONBLOCK)
        assert process.wait() == 2
        assert process.stderr.read().startswith("error: model.pt2: it was cut short")
        os.close(reader)
    assert set(snapshot()) == names


@pytest.mark.parametrize("command", WRITERS)
def test_an_export_is_not_replaced_by_a_file_of_another_kind(command):
    shutil.copy("model.pt2", "other.pt2")
    assert "other.pt2: it is a PyTorch export" in failure(words(command, "other.pt2"))


def test_a_program_is_replaced_only_by_a_program():
    shutil.copy("model.pte", "other.pte")
    for command in (DOT, "bundle model.pte --inputs io/0 -o OUT"):
        assert "other.pte: it is a program" in failure(words(command, "other.pte"))
    etlens("compile", "model.pt2", "-o", "other.pte")
    assert Path("other.pte").read_bytes() != Path("model.pte").read_bytes()
