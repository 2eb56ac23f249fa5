"""What the tests of XNNPACK calls share: the programs that have one, and ways to damage them."""

import struct

import numpy as np
from harness import FAULTS, XNNPACK, etlens_json, executions, real_files
from pte_editor import Table

OWN = sorted(path.parent for path in XNNPACK.glob("*/answer.json"))
WRONG_WEIGHTS = [case for case in OWN if case.name.startswith("wrong_")]
ODD_ROWS = XNNPACK / "int4_odd_rows"  # Upstream's runtime gets it wrong.
MISPLACED_SOFTMAX = XNNPACK / "softmax_after_conv"  # Its exporter gets this one wrong.
OTHERS = [
    path.parent
    for path in (*real_files("model.pte"), *sorted(FAULTS.glob("*/model.pte")))
    if b"XnnpackBackend" in path.read_bytes()
]


def name_of(case):
    return "/".join(case.parts[-3 if case.name == "xnnpack" else -2 :])


def program_of(case):
    return [case / "model.pte", *case.glob("*.ptd")]


def instructions_of(*files):
    return [each for m in etlens_json("show", *files)["methods"] for each in m["instructions"]]


def nodes_of(*files):
    return [node for each in instructions_of(*files) for node in each.get("nodes", [])]


def inner_events(*arguments):
    events = (event for block in executions(*arguments) for event in block["events"])
    return [event for event in events if event["delegate_debug_identifier"] is not None]


def one_step(values):
    """Of a quantized result: the spacing of its grid, or a 255th of its range if it has none."""
    levels = np.unique(np.append(values, 0))
    return 1.001 * max(np.diff(levels).min(), np.ptp(levels) / 255)


class BlobEditor:
    """Finds the first XNNPACK blob of a program."""

    def __init__(self, path):
        self.data = bytearray(path.read_bytes())
        self.start = self.data.index(b"XH00") - 4
        offset, size = struct.unpack_from("<II", self.data, self.start + 10)
        self.graph, self.end = self.start + offset, self.start + offset + size
        self.root = Table(
            self.data, self.graph + struct.unpack_from("<I", self.data, self.graph)[0]
        )

    def set_kind(self, node, kind):
        self.data[self.root.item(1, node).address(0)] = kind
        return self

    def kind(self, node):
        return self.data[self.root.item(1, node).address(0)]

    def swap_in_list(self, node, first, second):
        """Of a transpose, two items of its permutation."""
        fields = self.root.item(1, node).table(1)
        a, b = (fields.item_address(1, index) for index in (first, second))
        self.data[a], self.data[b] = self.data[b], self.data[a]
        return self

    def truncate(self, size):
        """The program around the blob stays whole."""
        struct.pack_into("<I", self.data, self.start + 14, size)
        return self

    def flip(self, position, mask):
        self.data[position] ^= mask
        return self

    def save(self, path):
        path.write_bytes(self.data)
        return path
