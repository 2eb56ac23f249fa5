"""Reads the manual, and lays out fixtures under the names that its examples use."""

import re
import shutil

from harness import FAULTS, FIXTURES, LLM, MODELS, ROOT, etlens
from lab import copy_real_lab
from samples import save_calls, text_calls, token_calls

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

_TRANSFORMER = MODELS / "transformer"
_FIXTURE_BY_NAME = {
    **{
        name: _TRANSFORMER / name
        for name in [
            "model.pt2",
            "model.pte",
            "model.bpte",
            "model.etrecord",
            "run.etdp",
            "run.bin",
            "io",
        ]
    },
    **dict.fromkeys(["out", "good"], _TRANSFORMER),
    **dict.fromkeys(["laptop.etdp", "phone.etdp"], _TRANSFORMER / "run.etdp"),
    **dict.fromkeys(["laptop.bin", "phone.bin"], _TRANSFORMER / "run.bin"),
    "chat.pt2": LLM / "model.pt2",
    "x.npy": _TRANSFORMER / "io/0/input_0.npy",
    "encoder.pt2": MODELS / "two_methods/encode.pt2",
    "decoder.pt2": MODELS / "two_methods/decode.pt2",
    "two_conds.pte": MODELS / "two_conds/model.pte",
    "bad": FAULTS / "wrong_middle_weight",
    "float.pt2": FAULTS / "int8/model.pt2",
    "int8.etrecord": FAULTS / "int8/model.etrecord",
    "int8.etdp": FAULTS / "int8/run.etdp",
    "int8.bin": FAULTS / "int8/run.bin",
    "slow": FIXTURES / "ailments/slow_fallback",
    "old": FIXTURES / "builds/base",
    "new": FIXTURES / "builds/inserted",
    "old.pte": FIXTURES / "builds/base/model.pte",
    "new.pte": FIXTURES / "builds/inserted/model.pte",
}


def code_blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def lay_out_examples(folder, has_weights_file=False, has_two_methods=False, has_llm=False):
    for name, fixture in _FIXTURE_BY_NAME.items():
        (shutil.copytree if fixture.is_dir() else shutil.copyfile)(fixture, folder / name)
    (folder / "buffers.csv").write_text("id,lower,upper,size\na,0,2,64\nb,1,3,32\nc,2,4,64\n")
    save_calls(folder / "samples", token_calls())
    copy_real_lab(folder / "lab")
    source = folder / "model.pt2"
    if has_two_methods:
        etlens("compile", f"prefill={source}", f"decode={source}", "-o", folder / "llm.pte")
    if has_llm:
        save_calls(folder / "text", text_calls())
        outputs = ["-o", folder / "chat.pte", "--record", folder / "chat.etrecord"]
        etlens("compile", folder / "chat.pt2", "--llm", *outputs)
    if has_weights_file:
        model = folder / "model"
        outputs = ["-o", f"{model}.pte", "--record", f"{model}.etrecord"]
        etlens("compile", f"{model}.pt2", *outputs, "--weights", f"{model}.ptd")
