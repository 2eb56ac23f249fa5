"""What the tests of the backends other than XNNPACK share: their programs, and faults to plant."""

import json
import struct

import numpy as np
from harness import FIXTURES
from pte_editor import root_at

from delegates import nodes_of

BACKENDS = FIXTURES / "backends"
CASES = sorted(path.parent.name for path in BACKENDS.glob("*/answer.json"))
CLOSED = [name for name in CASES if name.startswith(("coreml", "ethos"))]
RUNNABLE = [name for name in CASES if name not in CLOSED]
WITH_BLOBS = [name for name in RUNNABLE if not name.startswith("cortex_m")]


def answer_of(name):
    return json.loads((BACKENDS / name / "answer.json").read_text())


def files_of(name):
    return BACKENDS / name / "model.pte", BACKENDS / name / "model.etrecord"


def calls_of(name):
    return sorted((BACKENDS / name / "io").iterdir())


def inputs_of(name):
    return [word for call in calls_of(name) for word in ("--inputs", call)]


def outputs_in(folder, prefix):
    count = len(list(folder.glob(f"{prefix}_*.npy")))
    return [np.load(folder / f"{prefix}_{index}.npy") for index in range(count)]


class ProgramEditor:
    """Changes a program whose first delegate call has what is to be changed."""

    def __init__(self, name):
        self.name = name
        self.data = bytearray(files_of(name)[0].read_bytes())

    def replace(self, code, old, new):
        """A number that the file has once."""
        assert self.data.count(struct.pack(code, old)) == 1
        self.data = self.data.replace(struct.pack(code, old), struct.pack(code, new))
        return self

    def negate_weight(self, module, dtype, count):
        """The first `count` elements of the module's filter, as it is stored."""
        stored = np.frombuffer(self.data, dtype, count, self.filter_of(module))
        stored[:] = ~stored if stored.dtype == np.uint8 else -stored
        return self

    def filter_of(self, module):
        """Where its bytes start."""
        return getattr(self, f"_{self.name.split('-')[0].split('_')[0]}_filter")(module)

    def _layer_of(self, module):
        nodes = nodes_of(*files_of(self.name))
        is_product = lambda node: any(  # noqa: E731
            word in node["kind"].lower() for word in ("conv", "linear", "matmul")
        )
        return next(i for i, x in enumerate(nodes) if x["module"] == module and is_product(x))

    def _named_data(self, key):
        program = root_at(self.data, 0)
        entry = next(each for each in program.items(7) if each.text(0) == key)
        segments_start = struct.unpack_from("<Q", self.data, 24)[0]
        return segments_start + program.item(4, entry.number(1)).number(0, "<Q")

    def _cpu_filter(self, module):
        return self._named_data(f"{module}.weight")

    def vulkan_graph(self):
        start = self.data.index(b"VH00") - 4
        return root_at(self.data, start + struct.unpack_from("<I", self.data, start + 10)[0])

    def vulkan_layers(self):
        calls = self.vulkan_graph().items(1)
        return [x for x in calls if x.text(1).count(".") == 2 and "prepack" not in x.text(1)]

    def _vulkan_filter(self, module):
        graph, call = self.vulkan_graph(), self.vulkan_layers()[self._layer_of(module)]
        position = 3 if "8" in call.text(1).split(".")[1] else 1
        constant = graph.item(2, call.numbers(2)[position]).table(1).number(2)
        return self._named_data(graph.item(5, constant).text(2))

    def tosa_block(self):
        start = self.data.index(b"TOSA", struct.unpack_from("<Q", self.data, 24)[0]) - 4
        return root_at(self.data, start).item(1, 0).item(1, 0)

    def tosa_layers(self):
        constant, constant_shape = 67, 75
        operators = self.tosa_block().items(1)
        return [x for x in operators if x.number(0) not in (constant, constant_shape)]

    def tosa_constant(self, layer, position):
        """Where the data of one of the layer's inputs starts."""
        name = self.tosa_layers()[layer].text(3, position)
        return next(x for x in self.tosa_block().items(2) if x.text(0) == name).item_address(3, 0)

    def _tosa_filter(self, module):
        return self.tosa_constant(self._layer_of(module), 1)

    def save(self, folder):
        (folder / "model.pte").write_bytes(self.data)
        return folder / "model.pte", files_of(self.name)[1]
