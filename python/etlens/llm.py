"""Language models: from transformers to a program, and from a prompt to text."""

import copy
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from etlens import _native
from etlens._requests import on_device, program_files
from etlens._sources import PathLike, path_text
from etlens.compiler import compile
from etlens.program import Mode, Program
from etlens.results import Generation, parse_result

_SAMPLE_TOKENS = 128
_INCOMPLETE_CHARACTER = "\N{REPLACEMENT CHARACTER}"


def compile_llm(
    model: Any,
    tokenizer: Any = None,
    *,
    context: int | None = None,
    max_tokens: int | None = None,
    text: str | Iterable[str] | None = None,
    **options: Any,
) -> Program:
    """Exports a transformers model with a static cache, and compiles it with `llm=True`.

    Args:
        model: A causal language model. Its end tokens become `get_eos_ids`.
        tokenizer: Needed only for `text`.
        context: The length of the cache. By default it is the model's own, up to 2,048.
        max_tokens: The most tokens in one call, which bounds the memory for activations.
        text: Real text to calibrate on: about 2,048 tokens or more.
        options: As for `compile`, but the target is "xnnpack" by default.
    """
    trained_context = getattr(model.config.get_text_config(), "max_position_embeddings", 2048)
    context = context or min(trained_context, 2048)
    max_tokens = min(max_tokens or context, context)
    if text is not None:
        if tokenizer is None or "calibrate" in options:
            raise _native.Error("`text` needs a tokenizer, and takes the place of `calibrate`.")
        options["calibrate"] = text_samples(tokenizer, text, min(_SAMPLE_TOKENS, max_tokens))
    end_tokens = model.generation_config.eos_token_id
    constant = {} if end_tokens in (None, []) else {"get_eos_ids": end_tokens}
    constant["get_max_seq_len"] = max_tokens
    options["constant"] = constant | dict(options.get("constant") or {})
    options.setdefault("target", "xnnpack")
    return compile(_exported(model, context, max_tokens), llm=True, **options)


def _exported(model: Any, context: int, max_tokens: int) -> Any:
    import torch
    from transformers.integrations.executorch import TorchExportableModuleForDecoderOnlyLM

    settings, was_training = model.generation_config, model.training
    model.generation_config = copy.deepcopy(settings)
    model.generation_config.update(use_cache=True, cache_implementation="static")
    try:
        wrapper = TorchExportableModuleForDecoderOnlyLM(model.eval(), 1, context)
        positions = torch.arange(min(max_tokens, 3))
        # With a bound of 2, torch would give the two inputs unrelated sizes.
        count = torch.export.Dim("tokens", max=max(max_tokens, 3)) if max_tokens > 1 else None
        return wrapper.export(
            input_ids=positions[None] + 1,
            cache_position=positions,
            dynamic_shapes={"input_ids": {1: count}, "cache_position": {0: count}},
            strict=False,
        )
    except Exception as error:
        raise _native.Error(
            f"transformers cannot export this model with a static cache: {error}\n"
            "Try attn_implementation='eager', or export it yourself and use `compile(llm=True)`."
        ) from error
    finally:
        model.generation_config = settings
        model.train(was_training)


def text_samples(
    tokenizer: Any, text: str | Iterable[str], length: int = _SAMPLE_TOKENS
) -> list[tuple[NDArray[np.int64], NDArray[np.int64]]]:
    """Cuts text into calls for `calibrate`: up to `length` tokens each, with their positions.

    Args:
        tokenizer: One of transformers or of tokenizers. Each call starts as its texts do.
        text: One text, or several.
    """
    samples = []
    for each in [text] if isinstance(text, str) else text:
        tokens = _encoded(tokenizer, each, add_special_tokens=False)
        if not tokens:
            continue
        whole = _encoded(tokenizer, each)
        opening = whole[: whole.index(tokens[0])][: length - 1]
        step = length - len(opening)
        for first in range(0, len(tokens), step):
            call = np.array([opening + tokens[first : first + step]], np.int64)
            samples.append((call, np.arange(call.size, dtype=np.int64)))
    return samples


def _encoded(tokenizer: Any, text: str, **options: bool) -> list[int]:
    encoding = tokenizer.encode(text, **options)
    return list(getattr(encoding, "ids", encoding))


def generate(
    *files: Any,
    prompt: str | None = None,
    tokens: Sequence[int] | None = None,
    tokenizer: Any = None,
    on_text: Callable[[str], object] | None = None,
    on_token: Callable[[int], object] | None = None,
    max_new: int | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    seed: int | None = None,
    eos: Iterable[int] = (),
    ignore_eos: bool = False,
    repeat: int = 0,
    trace: PathLike | None = None,
    threads: int | None = None,
    mode: Mode = "tuned",
    on: str | None = None,
    runner: PathLike | None = None,
) -> Generation:
    """Continues a prompt, from an empty cache.

    Args:
        files: A `Program` or a .pte, and perhaps its .ptd files.
        prompt, tokens: Text, or else its ids.
        tokenizer: One of transformers or of tokenizers, for `prompt` and for the result's `text`.
        on_text, on_token: Get each new piece of text, and each new id, as soon as it is known.
        max_new: The most new tokens. By default 128, or as many as the context has room for.
        temperature, top_k, top_p, seed: With none of them, it takes the likeliest token.
        eos: End tokens, besides the program's and the tokenizer's.
        repeat: Does it all so many more times, and gives the fastest rates.
        trace: Where to write an ETDump.
        on, runner: As for `run`.
    """
    if (prompt is None) == (tokens is None):
        raise _native.Error("Give either `prompt`, with a tokenizer, or `tokens`.")
    if tokenizer is None and (prompt is not None or on_text is not None):
        raise _native.Error("`prompt` and `on_text` need the model's `tokenizer`.")
    own_end = getattr(tokenizer, "eos_token_id", None)
    request = _native.GenerateRequest(
        files=program_files(files),
        tokens=_encoded(tokenizer, prompt or "") if tokens is None else [*map(int, tokens)],
        max_new=max_new,
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        seed=seed,
        eos=[*eos] if own_end is None else [*eos, own_end],
        ignore_eos=ignore_eos,
        repeat=repeat,
        trace=path_text(trace),
        threads=threads,
        mode=mode,
        **on_device(on, runner),
    )
    made: list[int] = []
    shown = ""

    # A character may take several tokens, and a token's text may depend on the one before.
    def show_text(is_last: bool) -> None:
        nonlocal shown
        text = tokenizer.decode(made, skip_special_tokens=True)
        if not is_last:
            text = text.rstrip(_INCOMPLETE_CHARACTER)
        if on_text is not None and len(text) > len(shown):
            on_text(text[len(shown) :])
        shown = text

    def take_token(token: int) -> None:
        made.append(token)
        if on_token is not None:
            on_token(token)
        if on_text is not None:
            show_text(is_last=False)

    printed = _native.generate(request, take_token)
    if tokenizer is not None:
        show_text(is_last=True)
    return parse_result(Generation, printed, text=None if tokenizer is None else shown)
