"""Quantizes an image classifier to an accuracy budget, then checks and profiles the program.

It needs `pip install timm`, and a folder of about 40 photographs like those the app will see:

    python examples/image_model.py photos/ out/
"""

import argparse
import random
import sys
from pathlib import Path

import etlens
import timm
import torch
from PIL import Image

IMAGE_SUFFIXES = {".jpeg", ".jpg", ".png"}
FEWEST_PHOTOS = 10


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("photos", type=Path, help="a folder of JPEG or PNG files")
    parser.add_argument("output", type=Path, help="the folder to write to")
    parser.add_argument("--model", default="resnet18.a1_in1k", help="a pretrained model of timm")
    parser.add_argument("--min-snr", type=float, default=30, help="the budget, in dB")
    parser.add_argument("--on", help="executorch, ssh://HOST or adb (default: etlens's kernels)")
    parser.add_argument("--runner", type=Path, help="the runner to send to that device")
    return parser.parse_args()


def read_photos(folder: Path, model: torch.nn.Module) -> list[torch.Tensor]:
    """One batch for each photograph, prepared as the model expects, in a fixed random order."""
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in IMAGE_SUFFIXES)
    if len(paths) < FEWEST_PHOTOS:
        sys.exit(f"{folder} has {len(paths)} photographs. Give {FEWEST_PHOTOS} at the very least.")
    random.Random(0).shuffle(paths)
    return [prepare(Image.open(path).convert("RGB"))[None] for path in paths]


def main() -> int:
    arguments = parse_arguments()
    output: Path = arguments.output
    output.mkdir(parents=True, exist_ok=True)
    export, program, record = output / "model.pt2", output / "model.pte", output / "model.etrecord"
    trace = output / "run.etdp"
    device = {"on": arguments.on, "runner": arguments.runner}

    # 1. Export the float model. A fifth of the photographs are kept back for the check.
    model = timm.create_model(arguments.model, pretrained=True).eval()
    photos = read_photos(arguments.photos, model)
    unseen, samples = photos[: len(photos) // 5], photos[len(photos) // 5 :]
    torch.export.save(torch.export.export(model, (samples[0],)), export)

    # 2. Compile the cheapest program that meets the budget.
    try:
        compiled = etlens.compile(
            export,
            target="xnnpack",
            quantize="auto",
            calibrate=samples,
            min_snr=arguments.min_snr,
            output=program,
            record=record,
        )
    except etlens.BudgetError as error:
        sys.exit(str(error))
    print(compiled.compilation)

    # 3. Check it against the float model, on photographs that the compiler has not seen.
    calls = [[photo] for photo in unseen]
    check = etlens.compare(program, export, inputs=calls, min_snr=arguments.min_snr, **device)
    print(check.verdict)

    # 4. Profile it, and write a page with the graph and the times.
    etlens.run(program, input=calls[0], repeat=20, trace=trace, **device)
    print(etlens.inspect(trace, record, program, by="module", skip=1))
    etlens.report(program, record, trace, skip=1, output=output / "report.html")
    return 0 if check.passed else 1


if __name__ == "__main__":
    sys.exit(main())
