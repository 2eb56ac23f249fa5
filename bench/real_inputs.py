"""Real inputs for pretrained models. Each kind comes as calls to calibrate on, and unseen ones."""

import random
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

SAMPLES = 32
UNSEEN = 24

# Files inside the scikit-image package.
SAMPLE_PHOTOGRAPHS = (
    "astronaut.png",
    "camera.png",
    "coffee.png",
    "brick.png",
    "rocket.jpg",
    "coins.png",
    "ihc.png",
    "retina.jpg",
)
UNSEEN_PHOTOGRAPHS = (
    "chelsea.png",
    "motorcycle_left.png",
    "clock_motion.png",
    "hubble_deep_field.jpg",
    "gravel.png",
    "moon.png",
)
IMAGE_SIZE = 224

LICENCES = ("Apache-2.0", "GFDL-1.3", "GPL-3", "MPL-2.0")
LEAST_WORDS = 70
TOKENS = 128

SAMPLE_VOICES = ("en-us", "en-gb+f3", "en-gb-scotland", "en-us+f2")
UNSEEN_VOICES = ("en-gb-x-rp", "en-us+f4", "en-gb-x-gbclan+m3")
SPEECH_HERTZ = 16_000

Call = tuple[Tensor, ...]


@dataclass(frozen=True)
class Calls:
    samples: list[Call]
    unseen: list[Call]


def photographs(model: nn.Module) -> Calls:
    """Square crops of random place and size, normalized as the timm model was trained."""
    from PIL import Image

    chance = random.Random(0)
    mean, deviation = (np.float32(model.pretrained_cfg[key]) for key in ("mean", "std"))

    def crop(name: str) -> Call:
        image = Image.open(str(files("skimage") / "data" / name)).convert("RGB")
        side = round(min(image.size) * chance.uniform(0.5, 1))
        left, top = (chance.randint(0, length - side) for length in image.size)
        square = image.resize((IMAGE_SIZE, IMAGE_SIZE), box=(left, top, left + side, top + side))
        pixels = (np.asarray(square, np.float32) / 255 - mean) / deviation
        return (torch.from_numpy(pixels).permute(2, 0, 1)[None].contiguous(),)

    return Calls(
        [crop(name) for name in _in_turn(SAMPLE_PHOTOGRAPHS, SAMPLES)],
        [crop(name) for name in _in_turn(UNSEEN_PHOTOGRAPHS, UNSEEN)],
    )


def text(model: nn.Module) -> Calls:
    """Tokens and their mask: a paragraph each, cut or padded to `TOKENS`."""
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(model.encoder.name_or_path)
    shape = {"max_length": TOKENS, "padding": "max_length", "truncation": True}
    encoded = [tokenizer(paragraph, return_tensors="pt", **shape) for paragraph in _paragraphs()]
    calls: list[Call] = [(each["input_ids"], each["attention_mask"]) for each in encoded]
    return Calls(calls[:SAMPLES], calls[SAMPLES:])


def speech(_: nn.Module) -> Calls:
    """Whisper's log-mel features of eSpeak NG reading a paragraph each."""
    from scipy.io import wavfile
    from scipy.signal import resample_poly
    from transformers import WhisperFeatureExtractor

    extract = WhisperFeatureExtractor()

    def read_aloud(paragraph: str, voice: str) -> Call:
        with tempfile.NamedTemporaryFile(suffix=".wav") as wave:
            command = ["espeak-ng", "--stdin", "-v", voice, "-w", wave.name]
            subprocess.run(command, input=paragraph.encode(), check=True)
            hertz, levels = wavfile.read(wave.name)
        sound = resample_poly(levels / 2**15, SPEECH_HERTZ, hertz)
        return (extract(sound, sampling_rate=SPEECH_HERTZ, return_tensors="pt").input_features,)

    voices = _in_turn(SAMPLE_VOICES, SAMPLES) + _in_turn(UNSEEN_VOICES, UNSEEN)
    calls = [read_aloud(*pair) for pair in zip(_paragraphs(), voices, strict=True)]
    return Calls(calls[:SAMPLES], calls[SAMPLES:])


def _in_turn(choices: Sequence[Any], count: int) -> list[Any]:
    return [choices[index % len(choices)] for index in range(count)]


def _paragraphs() -> list[str]:
    """Distinct ones from Python's language reference and Debian's licence texts."""
    licences = (Path("/usr/share/common-licenses", name).read_text() for name in LICENCES)
    return prose_in([*topics.values(), *licences])[: SAMPLES + UNSEEN]


def prose_in(pages: Iterable[str]) -> list[str]:
    """Their long paragraphs of plain words, in a fixed random order."""
    blocks = (block.split() for page in pages for block in page.split("\n\n"))
    prose = {
        " ".join(words)
        for words in blocks
        if sum(word.isalpha() for word in words) >= max(LEAST_WORDS, 0.75 * len(words))
    }
    return random.Random(0).sample(sorted(prose), len(prose))


# By the names of `networks.NETWORKS`.
REAL_INPUTS: dict[str, Callable[[nn.Module], Calls]] = {
    "resnet18": photographs,
    "resnet50": photographs,
    "mobilenet_v2_trained": photographs,
    "vit_tiny_trained": photographs,
    "minilm_l6": text,
    "whisper_tiny_encoder": speech,
}
