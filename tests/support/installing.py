"""Builds etlens from a copy of the working tree, as a user would, and never in the checkout."""

import fcntl
import os
import re
import shutil
import subprocess

from harness import ROOT

VERSION = re.search(r"project\(etlens VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]


def run(*command, cwd=None):
    """The command's output. Nothing in its environment leads back to the checkout."""
    hidden = ("PYTHON", "PYTEST_", "GIT_", "ETLENS_")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(hidden)}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_tree(target):
    """The tracked and the unignored files, as they are now."""
    listing = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in listing.split("\0"):
        if (ROOT / name).is_file():
            (target / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(ROOT / name, target / name)
    return target


def built_once(tmp_path_factory, build):
    """The folder that `build(folder)` filled, which all of pytest-xdist's workers share.

    Builds take turns, so that each finds in ccache what the one before it compiled.
    """
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    folder = shared / build.__name__
    with open(shared / "packaging.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            folder.mkdir()
            build(folder)
            (folder / "built").touch()
    assert (folder / "built").exists(), f"{build.__name__} failed in another test"
    return folder
