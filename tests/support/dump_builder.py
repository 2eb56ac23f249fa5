"""Builds ETDumps by hand, independently of the schema that etlens compiles."""

import flatbuffers

FLOAT32 = 6  # The code of that dtype.

# A table is a dict from slot to (kind, value). A kind is a scalar's name in the builder, or one of
# "table", "tables", "text", "bytes" and "longs".


def _vector(builder, items, size, prepend):
    builder.StartVector(size, len(items), size)
    for item in reversed(items):
        prepend(item)
    return builder.EndVector()


def _table(builder, fields):
    def child(kind, value):
        if kind == "table":
            return _table(builder, value)
        if kind == "tables":
            tables = [_table(builder, item) for item in value]
            return _vector(builder, tables, 4, builder.PrependUOffsetTRelative)
        if kind == "longs":
            return _vector(builder, value, 8, builder.PrependInt64)
        return builder.CreateString(value) if kind == "text" else builder.CreateByteVector(value)

    fields = {slot: field for slot, field in fields.items() if field[1] is not None}
    children = {slot: child(*field) for slot, field in fields.items() if field[0].islower()}
    builder.StartObject(10)
    for slot, (kind, value) in fields.items():
        if slot in children:
            builder.PrependUOffsetTRelativeSlot(slot, children[slot], 0)
        else:
            getattr(builder, f"Prepend{kind}Slot")(slot, value, None)
    return builder.EndObject()


def _delegate_id(delegate):
    return {3: ("Int32", delegate)} if isinstance(delegate, int) else {4: ("text", delegate)}


def _place(instruction):
    return (-1, 0) if instruction is None else (0, instruction)


def span(name, start, end, instruction=None, delegate=None, metadata=None):
    chain, index = _place(instruction)
    fields = {0: ("text", name), 1: ("Int32", chain), 2: ("Int32", index), 5: ("bytes", metadata)}
    times = {6: ("Uint64", start), 7: ("Uint64", end)}
    return {0: ("table", fields | times | _delegate_id(delegate))}


def tensor(dtype, sizes, offset, strides=None):
    return {0: ("Int8", dtype), 1: ("longs", sizes), 2: ("longs", strides), 3: ("Int64", offset)}


def logged(value, instruction=None, delegate=None, name=None, is_output=None):
    if isinstance(value, bool):
        fields = {0: ("Int8", 2), 6: ("table", {0: ("Bool", value)})}
    elif isinstance(value, int):
        fields = {0: ("Int8", 1), 3: ("table", {0: ("Int64", value)})}
    elif isinstance(value, float):
        fields = {0: ("Int8", 4), 5: ("table", {0: ("Float64", value)})}
    elif isinstance(value, list):
        fields = {0: ("Int8", 6), 2: ("table", {0: ("tables", value)})}
    else:
        fields = {0: ("Int8", 5), 1: ("table", value)}
    fields[7] = ("table", is_output and {0: ("Bool", True)})
    chain, index = _place(instruction)
    place = {0: ("Uint64", chain % 2**64), 1: ("Int32", index)}
    return {
        2: ("table", place | {2: ("table", fields), 5: ("text", name)} | _delegate_id(delegate))
    }


def allocation(allocator, size):
    return {1: ("table", {0: ("Int32", allocator), 1: ("Uint64", size)})}


def run(events, name="Execute", index=None, allocators=()):
    named = [{0: ("text", allocator)} for allocator in allocators]
    return {0: ("text", name), 1: ("Int32", index), 2: ("tables", named), 3: ("tables", events)}


def write_flatbuffer(path, root, identifier, size_prefix=False):
    builder = flatbuffers.Builder()
    finish = builder.FinishSizePrefixed if size_prefix else builder.Finish
    finish(_table(builder, root), identifier)
    path.write_bytes(builder.Output())
    return path


def write_dump(path, runs, size_prefix=True):
    return write_flatbuffer(path, {1: ("tables", runs)}, b"ED00", size_prefix)
