"""Upstream reads what `etlens run` and `etlens bundle` write."""

import pytest
from executorch.extension.pybindings import portable_lib
from harness import MODELS, call_folders, etlens
from test_our_dumps import assert_same_events, blocks_in

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("name", ["mlp", "transformer", "several_results", "map"])
def test_its_inspector_reads_our_trace(name, tmp_path):
    case = MODELS / name
    files = "--trace", tmp_path / "run.etdp", "--values", tmp_path / "run.bin"
    etlens("run", case / "model.pte", "--inputs", case / "io/0", "--repeat", 2, *files)
    assert_same_events(blocks_in(tmp_path, case), blocks_in(case, case))


@pytest.mark.parametrize("name", ["mlp", "several_results", "channels_last", "dynamic"])
def test_its_runtime_passes_our_bundle(name, tmp_path):
    folders = call_folders(MODELS / name)
    etlens("bundle", MODELS / name / "model.pte", "-o", tmp_path / "b", "--inputs", *folders)
    bundle = portable_lib._load_bundled_program_from_buffer((tmp_path / "b").read_bytes())
    for index in range(len(folders)):
        assert bundle.verify_result_with_bundled_expected_output("forward", index, 1e-4, 1e-5)
