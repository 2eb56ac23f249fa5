"""`generate` and `text_samples`, with a tokenizer whose tokens are bytes."""

import etlens
import numpy as np
import pytest
from harness import LLM

TEXT = np.load(LLM / "tokens.npy").tolist()
PROMPT, CONTINUATION = TEXT[:11], TEXT[11:]


class Tokenizer:
    def __init__(self, opening=(), **pieces):
        self.opening = list(opening)
        self.pieces = [bytes([ord("A") + token]) for token in range(40)]
        for token, piece in pieces.items():
            self.pieces[CONTINUATION[int(token[1:])]] = piece

    def encode(self, text, add_special_tokens=True):
        return self.opening * add_special_tokens + [ord(each) - ord("A") for each in text]

    def decode(self, tokens, skip_special_tokens):
        return b"".join(self.pieces[token] for token in tokens).decode(errors="replace")


def text_of(tokens):
    return "".join(chr(ord("A") + token) for token in tokens)


@pytest.fixture(scope="module")
def program():
    return etlens.compile(LLM / "model.pt2", llm=True, constant={"get_bos_id": 1})


def test_it_takes_and_gives_text(program):
    result = etlens.generate(program, prompt=text_of(PROMPT), tokenizer=Tokenizer())
    assert (result.text, result.tokens) == (text_of(CONTINUATION), CONTINUATION)
    assert program.compilation.llm.context == 24
    assert program.get_bos_id() == 1


def test_a_character_of_two_tokens_is_streamed_whole(program):
    tokenizer = Tokenizer(t1="é".encode()[:1], t2="é".encode()[1:])
    pieces = []
    etlens.generate(program, tokens=PROMPT, tokenizer=tokenizer, on_text=pieces.append, max_new=4)
    assert pieces == [text_of(CONTINUATION[:1]), "é", text_of(CONTINUATION[3:4])]


def test_a_callback_can_stop_it(program):
    def stop(_):
        raise KeyError("enough")

    with pytest.raises(KeyError, match="enough"):
        etlens.generate(program, tokens=PROMPT, on_token=stop)


def test_a_prompt_needs_a_tokenizer(program):
    with pytest.raises(etlens.Error, match="tokenizer"):
        etlens.generate(program, prompt="A")


def test_each_sample_starts_as_a_text_does():
    samples = etlens.text_samples(Tokenizer(opening=[39]), ["ABCDE", "", "F"], length=4)
    assert [tokens.tolist() for tokens, _ in samples] == [[[39, 0, 1, 2]], [[39, 3, 4]], [[39, 5]]]
    assert [positions.tolist() for _, positions in samples] == [[0, 1, 2, 3], [0, 1, 2], [0, 1]]
