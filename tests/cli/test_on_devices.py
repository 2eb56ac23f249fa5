"""The ways to a device: what is sent, what stays there, and what happens when something breaks."""

import json
import os
import shutil
import signal
import socket
import subprocess
from pathlib import Path

import pytest
from fixture_calls import assert_outputs_match
from harness import BUILD, FAULTS, MODELS, environment_with, etlens
from remotes import PHONE_MODEL, PHONE_SERIAL, wait_until, write_script

pytestmark = pytest.mark.posix

MLP = MODELS / "mlp"
RUNNER = BUILD / "etlens-executorch-runner"


@pytest.fixture(params=["here", "board", "phone"])
def place(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["board", "phone"])
def remote(request):
    return request.getfixturevalue(request.param)


def on(place, *arguments, status=0, env=None):
    return etlens(*arguments, "--on", place.on, status=status, env=place.env | (env or {}))


def run_json(place, *arguments):
    return json.loads(on(place, "run", *arguments, "--format", "json").stdout)


def runner_of(place):
    """The id of the process that serves the session, once there is one."""
    for session in place.sessions():
        pid = session / "pid"
        if pid.exists() and pid.read_text().strip():
            return int(pid.read_text())
    return None


def is_running(pid):
    status = Path(f"/proc/{pid}/status")
    return status.exists() and "zombie" not in status.read_text()


def start_long_run(place, folder):
    command = [BUILD / "etlens", "run", MLP / "model.pte", "--on", place.on, "--repeat", 10**12]
    command += ["--output-dir", folder / "out"]
    process = subprocess.Popen(
        list(map(str, command)),
        env=environment_with(place.env),
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # A background job ignores it.
    )
    wait_until(lambda: list(folder.rglob("*.partial")))
    return process, runner_of(place)


def finish(process):
    """It would never end by itself."""
    try:
        return process.communicate(timeout=120)
    finally:
        process.kill()


@pytest.mark.parametrize("runner", [[], ["--runner", RUNNER]], ids=["package", "ours"])
def test_outputs_trace_and_values_come_back(remote, runner, tmp_path):
    files = ["--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"]
    flags = ["--inputs", MLP / "io/0", "--repeat", 3, "--output-dir", tmp_path, *files, *runner]
    ran = run_json(remote, MLP / "model.pte", *flags)
    assert ran["device"] == (PHONE_MODEL if remote.on == "adb" else socket.gethostname())
    assert_outputs_match(tmp_path / "0", MLP / "io/0")
    assert ran["device"] in etlens("inspect", tmp_path).stdout
    etlens("compare", tmp_path / "run.etdp", MLP / "model.etrecord")
    assert remote.sessions() == []


def test_compare_names_the_operator_that_is_wrong_there(remote):
    case = FAULTS / "wrong_middle_weight"
    files = ["compare", case / "model.pte", case / "model.etrecord", "--format", "json"]
    there, here = on(remote, *files, status=1), etlens(*files, status=1)
    nodes = [json.loads(each.stdout)["divergences"][0]["node"] for each in (there, here)]
    assert nodes[0] == nodes[1]


def test_only_what_has_changed_is_sent(remote):
    case = MODELS / "external_weights"
    files = [case / "model.pte", case / "model.ptd"]
    sizes = [path.stat().st_size for path in files]
    assert run_json(remote, *files)["sent_bytes"] == sum(sizes)
    assert run_json(remote, MLP / "model.pte")["sent_bytes"] == (MLP / "model.pte").stat().st_size
    assert run_json(remote, *files)["sent_bytes"] == 0
    kept = {path.read_bytes(): path for path in remote.files()}
    assert kept.keys() == {path.read_bytes() for path in [*files, MLP / "model.pte"]}
    assert all(path.stat().st_mode & 0o077 == 0 for path in kept.values())

    kept[files[1].read_bytes()].write_bytes(bytes(sizes[1]))
    assert run_json(remote, *files)["sent_bytes"] == sizes[1]


def test_older_files_make_way(remote):
    run_json(remote, MLP / "model.pte")
    (kept,) = remote.files()
    large = kept.with_name("fileA.1.3000000000")
    large.touch()
    run_json(remote, MLP / "model.pte")
    assert remote.files() == [kept]


def test_nothing_stays_on_this_machine(here):
    run_json(here, MLP / "model.bpte")
    assert list(here.storage.iterdir()) == []


def test_names_stay_text(place, tmp_path):
    """The names would make a file in any shell that read them."""
    mark = tmp_path / "mark"
    method = f"a b'\"; touch {mark}; $(touch {mark}) `touch {mark}`\ntouch {mark}"
    program = tmp_path / "-a b';$(touch $MARK)\n\".pte"
    runner = shutil.copy(RUNNER, tmp_path / "runner $(touch $MARK)';")
    etlens("compile", MLP / "model.pt2", "--method", method, "-o", program)
    for flags in [], ["--runner", runner]:
        on(
            place,
            "run",
            program,
            "--method",
            method,
            "--inputs",
            MLP / "io/0",
            *flags,
            "--output-dir",
            tmp_path,
            env={"MARK": str(mark)},
        )
        assert_outputs_match(tmp_path / "0", MLP / "io/0")
    assert not mark.exists()


@pytest.mark.parametrize("how", ["Ctrl-C", "kill"])
def test_it_cleans_up_when_it_is_stopped(place, how, tmp_path):
    process, runner = start_long_run(place, tmp_path)
    os.killpg(process.pid, signal.SIGINT) if how == "Ctrl-C" else process.kill()
    finish(process)
    wait_until(lambda: not place.sessions() and not is_running(runner))
    assert how == "kill" or list(tmp_path.iterdir()) == []


def test_a_crash_is_reported_and_nothing_is_written(place, tmp_path):
    process, runner = start_long_run(place, tmp_path)
    os.kill(runner, signal.SIGSEGV)
    _, message = finish(process)
    assert process.returncode == 2 and "crashed with signal 11" in message
    assert list(tmp_path.iterdir()) == [] and place.sessions() == []


def test_a_crash_brings_the_runtimes_log(place, tmp_path):
    script = '#!/bin/sh\n[ "$1" = --help ] && exec echo --serve FOLDER\n'
    script += 'echo "bad arena" >&2\nkill -ABRT $$\n'
    runner = write_script(tmp_path / "runner", script)
    message = on(place, "run", MLP, "--runner", runner, status=2).stderr
    assert "crashed with signal 6" in message and "bad arena" in message


def test_a_lost_connection(board, tmp_path):
    process, runner = start_long_run(board, tmp_path)
    (ssh,) = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
    os.kill(int(ssh), signal.SIGKILL)
    _, message = finish(process)
    assert process.returncode == 2 and "was lost" in message
    assert list(tmp_path.iterdir()) == []
    wait_until(lambda: not board.sessions() and not is_running(runner))


def test_a_full_disk(phone, tmp_path):
    flags = ["--runner", RUNNER, "--trace", tmp_path / "run.etdp"]
    message = on(phone, "run", MLP, *flags, status=2, env={"PHONE_BLOCKS": "64"}).stderr
    assert "cannot write in" in message and "Make room" in message and PHONE_MODEL in message
    assert list(tmp_path.iterdir()) == []
    assert [path.read_bytes() for path in phone.files()] == [(MLP / "model.pte").read_bytes()]


def test_the_users_host_checks_apply(board):
    known_hosts = board.storage.parent / "known_hosts"
    known_hosts.write_text(f"board {known_hosts.with_name('user.pub').read_text()}")
    message = on(board, "run", MLP, status=2).stderr
    assert "cannot connect to ssh://board" in message and "Host key verification failed" in message


def test_a_login_that_prints_is_no_trouble(board):
    (board.storage / ".bashrc").write_text("printf 'Welcome'; echo 'ok 1' >&2")
    assert run_json(board, MLP / "model.pte")["calls"]


def test_a_phone_is_chosen_by_its_serial(phone, tmp_path):
    trace = tmp_path / "run.etdp"
    etlens("run", MLP, "--on", f"adb:{PHONE_SERIAL}", "--trace", trace, env=phone.env)
    assert PHONE_SERIAL in etlens("inspect", trace, "--group-by", "serial").stdout
    (command,) = phone.storage.with_name("commands").read_text().splitlines()
    assert command.startswith(f"-s {PHONE_SERIAL} shell -T sh -c ")
    message = etlens("run", MLP, "--on", "adb:other", status=2, env=phone.env).stderr
    assert "device 'other' not found" in message and "adb devices" in message


def test_a_missing_adb(tmp_path):
    message = etlens("run", MLP, "--on", "adb", status=2, env={"PATH": str(tmp_path)}).stderr
    assert "cannot run adb" in message
