"""Places for --on: a real sshd on loopback, and a stand-in for adb with Android's shell and tools.

Each gives the environment in which `ssh` or `adb` leads there, and nowhere else.
"""

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

# Its python3 has ExecuTorch's runtime.
PATH = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
PHONE_MODEL = "Pixel 8"
PHONE_SERIAL = "1A2B3C"

# What adb's manual gives: -s wins over ANDROID_SERIAL, the words of a command are joined with
# spaces for the device's shell, and without -x its status and its two streams come back apart.
_ADB = """#!/bin/bash
printf '%s\\n' "$*" >>{folder}/commands
serial=${{ANDROID_SERIAL:-}}
if [[ $1 == -s ]]; then serial=$2; shift 2; fi
if [[ -n $serial && $serial != {serial} ]]; then
  echo "adb: device '$serial' not found" >&2
  exit 1
fi
[[ $1 == shell && $2 == -T ]] || {{ echo "adb: the stand-in does not know $*" >&2; exit 1; }}
shift 2
command=$*
[[ -n $PHONE_BLOCKS ]] && ulimit -f "$PHONE_BLOCKS"
cd /
exec env -i PATH={folder}/system sh -c "${{command//\\/data\\/local\\/tmp/{folder}/tmp}}"
"""


@dataclass
class Remote:
    on: str
    env: dict
    storage: Path  # All that etlens leaves there lies below this.

    def files(self):
        return [path for path in self.storage.rglob("*") if not path.is_dir()]

    def sessions(self):
        return list(self.storage.rglob("session.*"))


def write_script(path, text):
    path.write_text(text)
    path.chmod(0o755)
    return path


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def this_machine(folder):
    folder.mkdir()
    return Remote("executorch", {"PATH": PATH, "TMPDIR": str(folder)}, folder)


def phone(folder):
    for name in "bin", "system", "tmp":
        (folder / name).mkdir(parents=True)
    system, toybox = folder / "system", shutil.which("toybox")
    for tool in subprocess.check_output([toybox], text=True).split():
        if tool != "sh":
            (system / tool).symlink_to(toybox)
    (system / "sh").symlink_to(shutil.which("mksh"))
    # Debian's toybox leaves out this one, which Android's has.
    if not (system / "tr").exists():
        (system / "tr").symlink_to(shutil.which("tr"))
    write_script(system / "python3", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    answers = f"ro.product.model) echo {PHONE_MODEL} ;; ro.serialno) echo {PHONE_SERIAL} ;;"
    write_script(system / "getprop", f"#!/bin/sh\ncase $1 in {answers} esac\n")
    write_script(folder / "bin/adb", _ADB.format(folder=folder, serial=PHONE_SERIAL))
    environment = {"PATH": f"{folder / 'bin'}:{PATH}", "ANDROID_SERIAL": ""}
    return Remote("adb", environment, folder / "tmp")


@contextlib.contextmanager
def board(folder):
    """Every host's name leads to it. The user's own keys and configuration are not read."""
    home = folder / "home"
    for path in home, folder / "bin":
        path.mkdir(parents=True)
    for key in "host", "user":
        subprocess.run(["ssh-keygen", "-q", "-ted25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "known_hosts").write_text(f"board {(folder / 'host.pub').read_text()}")
    (folder / "sshd_config").write_text(
        f"ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nPidFile none\nStrictModes no\n"
        f"AuthorizedKeysFile {folder}/user.pub\nPasswordAuthentication no\nPermitUserRC no\n"
        f'SetEnv HOME={home} "PATH={PATH}"\n'
    )
    (folder / "config").write_text(
        f"HostName 127.0.0.1\nPort {port}\nUser {getpass.getuser()}\nHostKeyAlias board\n"
        f"IdentityFile {folder}/user\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode yes\n"
        f"UserKnownHostsFile {folder}/known_hosts\nStrictHostKeyChecking yes\n"
    )
    ssh = shlex.join([shutil.which("ssh"), "-F", str(folder / "config")])
    write_script(folder / "bin/ssh", f'#!/bin/sh\nexec {ssh} "$@"\n')
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # Where sshd confines itself before a login.
    log = folder / "sshd.log"
    command = ["/usr/sbin/sshd", "-D", "-f", folder / "sshd_config", "-E", log]
    with subprocess.Popen(command) as server:
        try:
            wait_until(lambda: server.poll() or (log.exists() and "listening" in log.read_text()))
            assert server.poll() is None, log.read_text()
            yield Remote("ssh://board", {"PATH": f"{folder / 'bin'}:{PATH}"}, home)
        finally:
            server.terminate()
