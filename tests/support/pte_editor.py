"""Changes single numbers in a .pte, as a bad planner or a careless script would."""

import struct


class Table:
    def __init__(self, data, position):
        self.data, self.position = data, position

    def _read(self, code, position):
        return struct.unpack_from(code, self.data, position)[0]

    def address(self, slot):
        vtable = self.position - self._read("<i", self.position)
        offset = self._read("<H", vtable + 4 + 2 * slot)
        assert 4 + 2 * slot < self._read("<H", vtable) and offset, "the field is at its default"
        return self.position + offset

    def _follow(self, address):
        return address + self._read("<I", address)

    def table(self, slot):
        return Table(self.data, self._follow(self.address(slot)))

    def item_address(self, slot, index, size=4):
        return self._follow(self.address(slot)) + 4 + size * index

    def item(self, slot, index):
        return Table(self.data, self._follow(self.item_address(slot, index)))

    def count(self, slot):
        return self._read("<I", self._follow(self.address(slot)))

    def items(self, slot):
        return [self.item(slot, index) for index in range(self.count(slot))]

    def number(self, slot, code="<i"):
        try:
            return self._read(code, self.address(slot))
        except AssertionError:
            return 0

    def numbers(self, slot):
        return [self._read("<i", self.item_address(slot, i)) for i in range(self.count(slot))]

    def text(self, slot, index=None):
        """A string, or with `index` an item of a list of them."""
        start = self._follow(
            self.address(slot) if index is None else self.item_address(slot, index)
        )
        return bytes(self.data[start + 4 : start + 4 + self._read("<I", start)]).decode()


def root_at(data, start):
    return Table(data, start + struct.unpack_from("<I", data, start)[0])


class PteEditor:
    """Works on the first method."""

    def __init__(self, path):
        self.data = bytearray(path.read_bytes())
        self.method = Table(self.data, struct.unpack_from("<I", self.data)[0]).item(1, 0)

    def move(self, value, offset):
        address = self.method.item(2, value).table(1).table(6).address(1)
        struct.pack_into("<I", self.data, address, offset)
        return self

    def set_dtype(self, value, code):
        self.data[self.method.item(2, value).table(1).address(0)] = code
        return self

    def set_argument(self, instruction, position, value):
        call = self.method.item(5, 0).item(2, instruction).table(1)
        struct.pack_into("<i", self.data, call.item_address(1, position), value)
        return self

    def set_arena_size(self, size):
        struct.pack_into("<q", self.data, self.method.item_address(8, 1, 8), size)
        return self

    def save(self, path):
        path.write_bytes(self.data)
        return path
