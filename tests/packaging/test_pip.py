"""The three ways to install with pip, each into an environment that holds nothing else."""

import email
import json
import re
import shutil
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from fixture_calls import assert_outputs_match
from harness import MODELS
from installing import VERSION, built_once, copy_of_tree, run

# ./dev puts the build's requirements, NumPy and pytest there.
OFFLINE = ["--no-index", "--find-links", Path(sys.prefix) / "wheels", "--no-cache-dir"]
SYSTEM_LIBRARY = r"(libc|libm|libgcc_s|libstdc\+\+|ld-linux[\w-]*)\.so\.\d+"
MLP = MODELS / "mlp"


def pip(folder, command, *arguments):
    environment = folder / "env"
    if not environment.exists():
        run(sys.executable, "-m", "venv", "--without-pip", environment)
    target = ["--python", environment / "bin/python"]
    run(sys.executable, "-m", "pip", *target, command, *OFFLINE, *arguments, cwd=folder)


def install_folder(folder):
    source = copy_of_tree(folder / "source")
    pip(folder, "install", source)
    shutil.rmtree(source)


def install_sdist(folder):
    source = copy_of_tree(folder / "source")
    script = "import sys, scikit_build_core.build as backend; backend.build_sdist(sys.argv[1])"
    run(sys.executable, "-c", script, folder, cwd=source)
    shutil.rmtree(source)
    pip(folder, "wheel", "--no-deps", folder / f"etlens-{VERSION}.tar.gz")
    pip(folder, "install", *folder.glob("*.whl"))


def install_git(folder):
    source = copy_of_tree(folder / "source")
    settings = ["user.name=Test", "user.email=test@example.invalid", "commit.gpgsign=false"]
    git = ["git", *(word for setting in settings for word in ("-c", setting))]
    for command in (["init"], ["add", "."], ["commit", "-m", "The working tree"]):
        run(*git, *command, cwd=source)
    pip(folder, "install", f"git+{source.as_uri()}")
    shutil.rmtree(source)


@pytest.fixture(params=[install_folder, install_sdist, install_git])
def environment(request, tmp_path_factory):
    return built_once(tmp_path_factory, request.param) / "env"


@pytest.fixture
def distributions(tmp_path_factory):
    return built_once(tmp_path_factory, install_sdist)


@pytest.fixture
def wheel(distributions):
    (path,) = distributions.glob("*.whl")
    with zipfile.ZipFile(path) as archive:
        yield archive


USE_THE_PACKAGE = """
import importlib.metadata, json, sys
import etlens, numpy

program = etlens.compile(sys.argv[1])
numpy.save("output_0.npy", program(numpy.load(sys.argv[2])))
plugins = importlib.metadata.entry_points(group="pytest11")
print(json.dumps({
    "folder": etlens.__path__[0],
    "version": etlens.__version__,
    "installed": {each.name: each.version for each in importlib.metadata.distributions()},
    "plugins": [plugin.value for plugin in plugins],
}))
"""


def test_the_package_compiles_and_runs_a_model(environment, tmp_path):
    files = [MLP / "model.pt2", MLP / "io/0/input_0.npy"]
    facts = json.loads(run(environment / "bin/python", "-c", USE_THE_PACKAGE, *files, cwd=tmp_path))
    assert_outputs_match(tmp_path, MLP / "io/0")
    assert facts["version"] == facts["installed"]["etlens"] == VERSION
    assert facts["installed"].keys() == {"etlens", "numpy"}
    assert facts["plugins"] == ["etlens.pytest_plugin"]
    package = Path(facts["folder"])
    assert package.is_relative_to(environment)
    assert (package / "py.typed").is_file()
    assert (package / "_native.pyi").is_file()


def test_the_command_is_native_and_runs_a_model(environment, tmp_path):
    command = environment / "bin/etlens"
    assert command.read_bytes().startswith(b"\x7fELF")
    assert VERSION in run(command, "--version")
    run(command, "run", MLP / "model.pte", "--inputs", MLP / "io/0", "--output-dir", tmp_path)
    assert_outputs_match(tmp_path / "0", MLP / "io/0")


def test_pytest_finds_the_plugin(wheel, tmp_path):
    pip(tmp_path, "install", wheel.filename, "pytest")
    (tmp_path / "test_user.py").write_text("def test_it(visualize): assert callable(visualize)\n")
    options = ["--model_explore_port=8080", "test_user.py"]
    assert "1 passed" in run(tmp_path / "env/bin/pytest", *options, cwd=tmp_path)


def test_the_wheel_holds_the_package_and_the_command_and_no_more(wheel):
    names = {name for name in wheel.namelist() if ".dist-info/" not in name}
    (extension,) = [name for name in names if name.endswith(".so")]
    assert extension.startswith("etlens/_native.")
    others = {name for name in names - {extension} if not name.endswith((".py", ".pyi"))}
    assert others == {"etlens/py.typed", f"etlens-{VERSION}.data/scripts/etlens"}
    assert {name.split("/")[0] for name in names - others} == {"etlens"}


def test_the_wheels_binaries_need_only_libc_and_libstdcxx(wheel, tmp_path):
    binaries = [name for name in wheel.namelist() if wheel.read(name).startswith(b"\x7fELF")]
    assert len(binaries) == 2
    for name in binaries:
        section = run("readelf", "--dynamic", wheel.extract(name, tmp_path))
        needed = re.findall(r"\(NEEDED\).*\[(.+)\]", section)
        assert "libc.so.6" in needed
        assert [each for each in needed if not re.fullmatch(SYSTEM_LIBRARY, each)] == []
        assert not re.search(r"\((RPATH|RUNPATH)\)", section)


def test_all_but_numpy_are_extras(wheel):
    metadata = email.message_from_bytes(wheel.read(f"etlens-{VERSION}.dist-info/METADATA"))
    assert [each for each in metadata.get_all("Requires-Dist") if "extra" not in each] == ["numpy"]
    assert set(metadata.get_all("Provides-Extra")) == {"arrow", "model-explorer", "pandas", "torch"}


def test_the_sdist_is_small(distributions):
    path = distributions / f"etlens-{VERSION}.tar.gz"
    with tarfile.open(path) as archive:
        files = {each.name: each.size for each in archive if each.isfile()}
    assert [name for name in files if "/tests/" in name or "/bench/" in name] == []
    assert [name for name, size in files.items() if size > 64 << 10] == []
    assert path.stat().st_size < 3 << 19
