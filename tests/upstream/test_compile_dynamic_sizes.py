"""Bounds hold at every size that an export allows, and other sizes fail the call."""

import pytest
import torch
from compile_check import check, refusal_of_call, sample, saved
from executorch.examples.models.llama.llama_transformer import construct_transformer
from executorch.examples.models.llama.model_args import ModelArgs
from executorch.runtime import Runtime
from harness import etlens, etlens_json
from torch.export import Dim
from torch.nn import functional


def test_a_size_that_shrinks_as_the_input_grows():
    def filled(x):
        n = x.shape[0]
        return torch.cat([x, x.new_ones(20 - n, 3)]), torch.cat([x, x.new_ones(8 - n % 4, 3)])

    calls = [(sample(n, 3),) for n in range(2, 16)]
    check(filled, sample(5, 3), dynamic_shapes=({0: Dim.AUTO(max=15)},), more_inputs=calls)


def test_a_difference_of_two_sizes():
    shapes = ({0: Dim("a", min=10, max=16)}, {0: Dim("b", min=2, max=8)})
    calls = [(sample(a), sample(b)) for a in (10, 16) for b in (2, 8)]
    check(
        lambda x, y: x[y.shape[0] :] * 2,
        sample(12),
        sample(4),
        dynamic_shapes=shapes,
        more_inputs=calls,
    )


def window(x, ends):
    start, end = (end.item() for end in ends)
    for holds in (start >= 0, start <= 4, end >= 8, end <= 16):
        torch._check(holds)
    return x.narrow(0, start, end - start) * 2


def test_a_difference_of_two_items():
    calls = [(sample(16), torch.tensor([a, b])) for a in (0, 4) for b in (8, 16)]
    check(window, *calls[0], more_inputs=calls[1:])


def test_a_dynamic_start_from_the_end():
    shapes, calls = ({0: Dim("n", min=3, max=8)},), [(sample(n),) for n in (3, 8)]
    table = sample(9, seed=1)
    check(
        lambda x: x + table.narrow(0, -x.shape[0], x.shape[0]),
        sample(4),
        dynamic_shapes=shapes,
        more_inputs=calls,
    )


def test_executorchs_own_llama():
    sizes = {"dim": 32, "n_layers": 2, "n_heads": 4, "n_kv_heads": 2, "vocab_size": 50}
    lengths = {"max_seq_len": 32, "max_context_len": 32}
    args = ModelArgs(**sizes, **lengths, use_kv_cache=True, enable_dynamic_shape=True)

    def call(count, position):
        return torch.randint(50, (1, count)), {"input_pos": torch.tensor([position])}

    shapes = ({1: Dim("tokens", max=31)}, {"input_pos": None})
    later = [call(1, 3), call(28, 4), call(31, 0)]
    check(construct_transformer(args).eval(), *call(3, 0), dynamic_shapes=shapes, more_inputs=later)


N = Dim("n", min=4, max=16)
K = Dim("k", min=2, max=6)


def even_sum(x):
    return x.view(-1, 2).sum(0)


def two_sums(x, y):
    return x.sum() + y.sum()


# A function, its example's shapes, its dynamic shapes, the shapes of a bad call, and the message.
BROKEN_RULES = {
    "static": (
        torch.sum,
        [(5, 6)],
        [{0: N}],
        [(5, 4)],
        "dimension 1 of the input inputs_0 must be 6",
    ),
    "least": (
        torch.sum,
        [(5,)],
        [{0: N}],
        [(3,)],
        "dimension 0 of the input inputs_0 must be at least 4",
    ),
    "most": (torch.sum, [(5, 4)], [{0: N, 1: K}], [(17, 2)], "dimension 0 is over its bound"),
    "equal": (
        two_sums,
        [(5,), (5,)],
        [{0: N}, {0: N}],
        [(5,), (6,)],
        "inputs_1 must equal dimension 0 of the input inputs_0",
    ),
    "multiple": (torch.sum, [(12,)], [{0: 4 * K}], [(14,)], "must be a multiple of 4"),
    "least multiple": (torch.sum, [(12,)], [{0: 4 * K}], [(4,)], "must be at least 8"),
    "remainder": (
        torch.sum,
        [(7,)],
        [{0: 2 * K + 1}],
        [(8,)],
        "must be 1 more than a multiple of 2",
    ),
    "derived": (
        two_sums,
        [(3,), (6,)],
        [{0: K}, {0: 2 * K}],
        [(3,), (8,)],
        "is dimension 0 of the input inputs_0",
    ),
    "guard": (even_sum, [(8,)], [{0: Dim.AUTO(max=16)}], [(7,)], "the inputs must satisfy"),
}


@pytest.mark.parametrize("name", BROKEN_RULES)
def test_an_input_that_breaks_a_size_rule_fails_the_call(name, tmp_path):
    function, example, shapes, bad, message = BROKEN_RULES[name]
    inputs = [sample(*sizes) for sizes in example]
    check(function, *inputs, dynamic_shapes=shapes)
    etlens(
        "compile",
        saved(tmp_path, function, *inputs, dynamic_shapes=shapes),
        "-o",
        tmp_path / "m.pte",
    )
    assert message in refusal_of_call(tmp_path / "m.pte", *(sample(*sizes) for sizes in bad))


def test_a_failed_check_on_data_fails_the_call(tmp_path):
    etlens(
        "compile",
        saved(tmp_path, window, sample(16), torch.tensor([0, 8])),
        "-o",
        tmp_path / "m.pte",
    )
    assert "the export requires u0 >= 0" in refusal_of_call(
        tmp_path / "m.pte", sample(16), torch.tensor([-9, 8])
    )


def test_a_range_from_two_also_takes_one():
    shapes = ({0: Dim.AUTO(max=8)},)
    check(
        lambda x: x.new_ones(12 - x.shape[0]).cumsum(0),
        sample(4),
        dynamic_shapes=shapes,
        more_inputs=[(sample(1),)],
    )


def test_guards_can_be_left_out(tmp_path):
    source = saved(tmp_path, torch.sum, sample(5, 6), dynamic_shapes=[{0: N}])
    (method,) = etlens_json("compile", source, "--no-guards", "-o", tmp_path / "m.pte")["methods"]
    assert method["instructions"] == 1
    program = Runtime.get().load_program(tmp_path / "m.pte")
    assert program.load_method("forward").execute([torch.ones(3, 4)]) == [12]


def test_nothing_selected():
    def over_selected(x):
        rows = x[x[:, 0] > 0]
        return {
            "mm": rows.t() @ rows,
            "bmm": rows.t()[None] @ rows[None],
            "addmm": torch.addmm(x[0], rows.t(), rows),
            "dot": rows[:, 0] @ rows[:, 1],
            "extremes": (rows.amax(1), rows.amin(1, keepdim=True)),
        }

    some = sample(5, 3).abs()
    check(over_selected, some, more_inputs=[(-some,)])


def test_a_sum_of_no_exponentials():
    shapes = ({0: Dim("n", max=8)},)
    check(
        lambda x: x.logsumexp(0).exp(),
        sample(3, 2),
        dynamic_shapes=shapes,
        more_inputs=[(sample(0, 2),)],
    )


def test_repeats_that_depend_on_data():
    def repeated(x, counts):
        y = x.repeat_interleave(counts, 0)
        torch._check(y.shape[0] <= 40)
        return y * 2

    check(
        repeated,
        sample(3, 2),
        torch.tensor([1, 0, 2]),
        more_inputs=[(sample(3, 2), torch.tensor([20, 19, 1]))],
    )


def write_to_a_reshape(x):
    y = x.clone()
    y[:, 1:3].reshape(-1).add_(1)
    return y


def asserting(x):
    torch._assert_async((x > 0).all(), "all must be positive")
    return x.log()


BATCH = ({0: Dim("n", min=1, max=8)},)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (
            lambda x: x.squeeze(0).softmax(0),
            "must not be 1, since the export keeps it in a squeeze",
        ),
        (write_to_a_reshape, "!= 1, where"),
        (asserting, "all must be positive"),
    ],
    ids=["squeeze", "reshape", "assertion"],
)
def test_a_call_that_the_export_does_not_stand_for_fails(function, message, tmp_path):
    check(function, sample(3, 4).abs(), dynamic_shapes=BATCH)
    source = saved(tmp_path, function, sample(3, 4).abs(), dynamic_shapes=BATCH)
    etlens("compile", source, "-o", tmp_path / "m.pte")
    assert message in refusal_of_call(tmp_path / "m.pte", -sample(1, 4).abs())


def test_a_size_of_one_passes_where_it_changes_no_number():
    def harmless(x):
        y = x.clone()
        copy = y.transpose(1, 2).contiguous().add_(1)  # A copy at any batch size.
        unread = (x * 2)[:, :1].reshape(-1).add_(1)  # A view at 1, of what nothing reads again.
        return y, copy, unread, x[:, 0, :1].squeeze().sigmoid().view(-1)

    check(harmless, sample(3, 2, 4), dynamic_shapes=BATCH, more_inputs=[(sample(1, 2, 4),)])


def test_a_record_with_sizes_that_cannot_all_be_largest_compiles(tmp_path):
    def positions(x, y):
        both = torch.cat([x, y])
        return both + functional.pad(x[:1], (0, 15))[: both.shape[0]]

    shapes = ({0: Dim.AUTO(max=14)}, {0: Dim.AUTO(max=14)})
    source = saved(tmp_path, positions, sample(3), sample(4), dynamic_shapes=shapes)
    etlens("compile", source, "-o", tmp_path / "m.pte", "--record", tmp_path / "m.etrecord")
    etlens("compile", tmp_path / "m.etrecord", "-o", tmp_path / "again.pte")
    program, inputs = Runtime.get().load_program(tmp_path / "again.pte"), (sample(14), sample(2))
    torch.testing.assert_close(program.load_method("forward").execute(inputs), [positions(*inputs)])
    assert "must satisfy" in refusal_of_call(tmp_path / "again.pte", sample(14), sample(14))
