"""The scripts in examples/ do what the manual says."""

import random
import runpy
import sys
from importlib.resources import files
from pydoc_data.topics import topics

import etlens
import pytest
import torch
from harness import ROOT
from PIL import Image
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

pytestmark = pytest.mark.filterwarnings("ignore")

# Files inside the scikit-image package.
PHOTOGRAPHS = ("astronaut.png", "chelsea.png", "coffee.png", "rocket.jpg", "motorcycle_left.png")


@pytest.fixture
def run_example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        status = runpy.run_path(str(ROOT / "examples" / name))["main"]()
        printed = capsys.readouterr().out
        assert not status, printed
        return printed

    return run


def save_crops(folder, count):
    folder.mkdir()
    chance = random.Random(0)
    for number in range(count):
        image = Image.open(str(files("skimage") / "data" / PHOTOGRAPHS[number % len(PHOTOGRAPHS)]))
        side = round(min(image.size) * chance.uniform(0.5, 1))
        left, top = (chance.randint(0, length - side) for length in image.size)
        image.crop((left, top, left + side, top + side)).save(folder / f"{number}.jpg")
    return folder


def test_the_image_model_meets_its_budget(run_example, tmp_path):
    out = tmp_path / "out"
    photos = save_crops(tmp_path / "photos", 40)
    printed = run_example("image_model.py", photos, out, "--on", "executorch")
    assert (out / "model.pte").stat().st_size < 0.3 * (out / "model.pt2").stat().st_size
    assert "layer4.1.conv2" in printed
    assert etlens.inspect(out / "run.etdp").runtime.startswith("executorch")
    assert (out / "report.html").exists()


def test_the_chat_model_answers_as_transformers_does(run_example, tmp_path):
    """The real model takes minutes, so this one has its tokenizer and a few random weights."""
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.3,  # So that the answer depends on the whole prompt.
    )
    model = LlamaForCausalLM(config).eval()
    for part in model, tokenizer:
        part.save_pretrained(tmp_path / "model")
    text, out = tmp_path / "text.txt", tmp_path / "out"
    text.write_text(topics["truth"] + topics["booleans"], encoding="utf-8")

    options = ["--model", tmp_path / "model", "--quantize", "f16", "--max-new", 4, "--ask", "Why?"]
    printed = run_example("chat_model.py", text, out, *options)

    turns = [{"role": "user", "content": "Why?"}]
    prompt = tokenizer.apply_chat_template(turns, add_generation_prompt=True, return_tensors="pt")
    with torch.no_grad():
        expected = model.generate(**prompt, max_new_tokens=4, do_sample=False)[0, -4:]
    assert f"Answer: {tokenizer.decode(expected)}\n" in printed
    assert (out / "tokenizer.json").exists()
    assert etlens.verify(out / "chat.pte", out / "chat.etrecord").ok
