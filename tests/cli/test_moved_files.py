"""A build gives the same results under another path, or once its archives are zipped anew."""

import re
import shutil
import zipfile

import pytest
from every_command import run_every_command
from harness import MODELS, refusal
from zip_editor import entries_of

MLP = MODELS / "mlp"
ARCHIVES = ("model.etrecord", "model.pt2")


def copied_build(folder):
    return shutil.copytree(MLP, folder, ignore=shutil.ignore_patterns("xnnpack"))


def results(folder, out):
    """Without what may differ: paths, the archives' own sizes, and the times of a run."""
    found = []
    for outcome in run_every_command(folder, MLP, out):
        command = outcome.arguments[0]
        assert outcome.status == ("--max-arena" in outcome.arguments), outcome
        text = (outcome.stdout + outcome.stderr).decode()
        text = text.replace(str(folder), "").replace(str(out), "")
        text = re.sub(r'\) of [\d.]+ \w+|"file_bytes": \d+', "", text)
        text = re.sub(" +", " ", text)  # A column of paths is as wide as they are.
        written = {name: data for name, data in outcome.written.items() if ".etdp" not in name}
        if command in ("report", "view", "export"):  # These name the files that they were made of.
            assert written
            found.append(len(written))
        else:
            found.append((written, None if command == "run" else text))
    return found


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return results(
        copied_build(tmp_path_factory.mktemp("plain") / "mlp"), tmp_path_factory.mktemp("out")
    )


def test_paths_with_spaces_and_other_alphabets(expected, tmp_path):
    folder = copied_build(tmp_path / "mes modèles" / "模型 größe=1 🙂")
    assert results(folder, tmp_path / "вывод 1") == expected


class Pipe:
    """Cannot seek, so that zipfile puts each entry's sizes after it, in a data descriptor."""

    def __init__(self, stream):
        self.write, self.flush = stream.write, stream.flush


def rezip(path, rename, method=zipfile.ZIP_DEFLATED, extras=lambda name: []):
    entries = {rename(name): content for name, content in reversed(entries_of(path).items())}
    with path.open("wb") as stream, zipfile.ZipFile(Pipe(stream), "w", method) as new:
        new.comment = b"zipped again"
        for extra in sorted({extra for name in entries for extra in extras(name)}):
            new.writestr(extra, b"" if extra.endswith("/") else b"\0\5\x16\7")
        for name, content in entries.items():
            with new.open(name, "w", force_zip64=len(name) % 2 == 0) as entry:
                entry.write(content)


def finders_extras(name):
    folder, last = name.rsplit("/", 1)
    return [f"{folder}/{each}" for each in ("", ".DS_Store", f"._{last}")] + [
        f"__MACOSX/{folder}/._{last}"
    ]


WAYS = {
    "deflated": (lambda name: name,),
    "on macOS": (lambda name: f"Mes modèles/v 2/{name}", zipfile.ZIP_DEFLATED, finders_extras),
    "on Windows": (lambda name: f"top/{name}".replace("/", "\\"),),
    "stored and unaligned": (lambda name: f"./{name}", zipfile.ZIP_STORED),
}


@pytest.mark.parametrize("way", WAYS)
def test_archives_that_were_zipped_again(way, expected, tmp_path):
    folder = copied_build(tmp_path / "mlp")
    for name in ARCHIVES:
        rezip(folder / name, *WAYS[way])
    assert results(folder, tmp_path / "out") == expected


def test_a_zip_of_two_models_or_of_a_file(tmp_path):
    path = tmp_path / "a.zip"
    with zipfile.ZipFile(MLP / "model.etrecord") as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            for folder in "new", "old":
                new.writestr(f"{folder}/{name}", old.read(name))
    assert "one model in new/ and another in old/" in refusal("show", path)
    with zipfile.ZipFile(path, "w") as new:
        new.write(MLP / "model.etrecord", "model.etrecord")
    assert "unzip it" in refusal("show", path)
