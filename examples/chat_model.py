"""Compiles a small chat model for ExecuTorch's TextLLMRunner, and asks it a question.

It needs `pip install torch transformers`, and a file with about 1,500 words of text like that which
the model will see, with blank lines between its paragraphs:

    python examples/chat_model.py text.txt out/ --ask "What is the capital of France?"
"""

import argparse
from pathlib import Path

import etlens
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerBase


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("text", type=Path, help="the text to calibrate on")
    parser.add_argument("output", type=Path, help="the folder to write to")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name or a folder"
    )
    parser.add_argument("--quantize", default="int4", help="a scheme, such as int8-dynamic")
    parser.add_argument("--ask", default="What is the capital of France?", help="the question")
    parser.add_argument("--max-new", type=int, default=64, help="the most tokens in the answer")
    parser.add_argument("--on", help="executorch, ssh://HOST or adb (default: etlens's kernels)")
    parser.add_argument("--runner", type=Path, help="the runner to send to that device")
    return parser.parse_args()


def as_chat(tokenizer: PreTrainedTokenizerBase, message: str) -> str:
    """A user's message in the format that the model was trained on. etlens does not add it."""
    turns = [{"role": "user", "content": message}]
    return tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)


def main() -> None:
    arguments = parse_arguments()
    output: Path = arguments.output
    output.mkdir(parents=True, exist_ok=True)
    model = AutoModelForCausalLM.from_pretrained(arguments.model, dtype=torch.float32)
    tokenizer = AutoTokenizer.from_pretrained(arguments.model)

    # 1. Export, calibrate and compile. The samples have the same format as the app's prompts.
    paragraphs = arguments.text.read_text(encoding="utf-8").split("\n\n")
    program = etlens.compile_llm(
        model,
        tokenizer,
        quantize=arguments.quantize,
        text=[as_chat(tokenizer, paragraph) for paragraph in paragraphs if paragraph.strip()],
        context=2048,
        max_tokens=128,
    )
    print(program.compilation)

    # 2. Save what the app needs, which is chat.pte and tokenizer.json.
    program.save(output / "chat.pte", record=output / "chat.etrecord")
    tokenizer.save_pretrained(output)

    # 3. Ask the saved program. The template has already added any token that starts a text.
    answer = etlens.generate(
        output / "chat.pte",
        tokens=tokenizer.encode(as_chat(tokenizer, arguments.ask), add_special_tokens=False),
        tokenizer=tokenizer,
        max_new=arguments.max_new,
        on=arguments.on,
        runner=arguments.runner,
    )
    print(f"Question: {arguments.ask}\nAnswer: {answer.text}")
    if answer.decode_per_s:
        print(f"It wrote {answer.decode_per_s:.0f} tokens a second on {answer.runtime}.")


if __name__ == "__main__":
    main()
