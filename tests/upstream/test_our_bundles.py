"""Upstream's runtime runs what `etlens bundle` writes."""

import pytest
from executorch.extension.pybindings import portable_lib
from fixture_calls import call_folders
from harness import MODELS, etlens

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("name", ["mlp", "several_results", "channels_last", "dynamic"])
def test_its_runtime_passes_our_bundle(name, tmp_path):
    folders = call_folders(MODELS / name)
    etlens("bundle", MODELS / name / "model.pte", "-o", tmp_path / "b", "--inputs", *folders)
    bundle = portable_lib._load_bundled_program_from_buffer((tmp_path / "b").read_bytes())
    for index in range(len(folders)):
        assert bundle.verify_result_with_bundled_expected_output("forward", index, 1e-4, 1e-5)
