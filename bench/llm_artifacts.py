"""SmolLM2 as a plain export, with text to calibrate on and to judge by, and upstream's program."""

from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
from artifacts import Quantized, export_once, made_by_script
from harness import BENCH, CACHE

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTEXT = 2048
MOST_TOKENS = 128  # in one call
SAMPLE_TOKENS = 2048
UNSEEN_TEXT = Path("/usr/share/common-licenses/GPL-3")
UNSEEN_TOKENS = 512


@dataclass(frozen=True)
class LanguageModel:
    folder: Path

    @property
    def graph(self) -> Path:
        return self.folder / "model.pt2"

    @property
    def samples(self) -> Path:
        return self.folder / "samples"

    @property
    def unseen_tokens(self) -> Path:
        return self.folder / "tokens.npy"

    @property
    def unseen_logits(self) -> Path:
        """PyTorch's, a row for each token."""
        return self.folder / "logits.npy"


def pretrained() -> Any:
    import torch
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32).eval()


def renamed_weights(model: Any, names: Mapping[str, str]) -> dict[str, Any]:
    """In the layout of Meta's Llama, which rotates neighbours where transformers rotates halves."""
    weights = {}
    for name, weight in model.state_dict().items():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            halves = weight.unflatten(0, (-1, 2, model.config.head_dim // 2))
            weight = halves.transpose(1, 2).reshape(weight.shape)
        for old, new in names.items():
            name = name.replace(old, new)
        weights[name] = weight
    return weights


def exported_llm() -> LanguageModel:
    folder = CACHE / f"executorch-{version('executorch')}" / "llm"
    export_once(folder, lambda partial: _export(LanguageModel(partial)))
    return LanguageModel(folder)


def made_by_export_llm(model: LanguageModel, reuse: bool) -> Quantized:
    program = model.folder / "upstream.pte"
    activity = "running export_llm, which takes about ten minutes"
    return made_by_script(program, [BENCH / "upstream_llm.py", program], activity, reuse)


def _export(target: LanguageModel) -> None:
    import torch
    from real_inputs import prose_in
    from transformers import AutoTokenizer
    from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

    model, tokenizer = pretrained(), AutoTokenizer.from_pretrained(MODEL)
    unseen = tokenizer.encode(" ".join(UNSEEN_TEXT.read_text().split()))[:UNSEEN_TOKENS]
    np.save(target.unseen_tokens, np.array(unseen))
    with torch.no_grad():
        np.save(target.unseen_logits, model(torch.tensor([unseen])).logits[0].numpy())

    seen = tokenizer.encode("\n\n".join(prose_in(topics.values())))[:SAMPLE_TOKENS]
    for number, tokens in enumerate(np.reshape(seen, (-1, 1, MOST_TOKENS))):
        call = target.samples / f"{number:02}"
        call.mkdir(parents=True)
        np.save(call / "input_0.npy", tokens)
        np.save(call / "input_1.npy", np.arange(MOST_TOKENS))

    model.generation_config.update(use_cache=True, cache_implementation="static")
    count = torch.export.Dim("tokens", max=MOST_TOKENS)
    program = TorchExportableModuleForDecoderOnlyLM(model, 1, CONTEXT).export(
        input_ids=torch.tensor([unseen[:3]]),
        cache_position=torch.arange(3),
        dynamic_shapes={"input_ids": {1: count}, "cache_position": {0: count}},
        strict=False,
    )
    torch.export.save(program, target.graph)
