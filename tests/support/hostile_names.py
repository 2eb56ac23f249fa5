"""Copies a build, with names that a terminal, a spreadsheet or a browser would act on."""

import io
import json
import re
import shutil
import struct
import zipfile

from zip_editor import entries_of

MARKUP = "<u>"
# These replace strings of FlatBuffers, and so are as long as those.
METHOD = '=\x1b<u>"|'
BACKEND = '@\x1b<u>"`backend'
LAYER = '+\x1b<u>"`|\n\tlayer'


def hostile(kind, name=""):
    """`kind` tells a test where the name came from."""
    return f'={kind}\x1b[2J]\x9b\u202e\r\t"`|{MARKUP}\\&{name}'


def _renamed(value, names):
    if isinstance(value, dict):
        return {names.get(key, key): _renamed(item, names) for key, item in value.items()}
    if isinstance(value, list):
        return [_renamed(item, names) for item in value]
    return names.get(value, value) if isinstance(value, str) else value


def _plant_in_node(node, in_operators):
    metadata = node["metadata"]
    if stack := metadata.get("nn_module_stack"):
        frames = (frame.split(",") for frame in stack.split(";"))
        metadata["nn_module_stack"] = ";".join(
            f"{key},{path and hostile('module', path)},{hostile('module')}"
            for key, path, *_ in frames
        )
    source = hostile("source").replace('"', "")
    metadata["stack_trace"] = f'File "{source}", line 7, in {METHOD}\n    {hostile("code")}'
    if in_operators:
        node["target"] = hostile("operator", node["target"].split(".")[-2:][0])


def _new_names(program):
    module = program["graph_module"]
    names = {name: hostile("node", name) for name in module["graph"]["tensor_values"]}
    for spec in module["signature"]["input_specs"]:
        for key, name in next(iter(spec.values())).items():
            if key.endswith("_name"):
                names[name] = hostile("weight", name)
    # A node may be called what an operator calls its argument.
    arguments = {item["name"] for node in module["graph"]["nodes"] for item in node["inputs"]}
    return {old: new for old, new in names.items() if old not in arguments}


def _pickled(text):
    return b"X" + struct.pack("<I", len(text.encode())) + text.encode()


def _zipped(entries):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, content in entries.items():
            archive.writestr(name, content)
    return stream.getvalue()


def _planted_entry(content, names, in_operators):
    if content.startswith(b"PK"):
        entries = entries_of(io.BytesIO(content))
        (pickle,) = (name for name in entries if name.endswith("data.pkl"))
        for old, new in names.items():
            entries[pickle] = entries[pickle].replace(_pickled(old), _pickled(new))
        return _zipped(entries)
    if not content.startswith(b'{"'):
        return content
    document = _renamed(json.loads(content), names)
    if "graph_module" in document:
        for node in document["graph_module"]["graph"]["nodes"]:
            _plant_in_node(node, in_operators)
    return json.dumps(document).encode()


def _planted_archive(path, in_operators):
    entries = entries_of(path)
    names = {"forward": METHOD} | ({"XnnpackBackend": BACKEND} if in_operators else {})
    for content in entries.values():
        if content.startswith(b'{"graph_module"'):
            names |= _new_names(json.loads(content))
    return _zipped(
        {
            name.replace("/forward", f"/{METHOD}"): _planted_entry(content, names, in_operators)
            for name, content in entries.items()
        }
    )


def _planted_flatbuffer(content, in_operators):
    def overwritten(match):
        return METHOD.encode().ljust(len(match[0]), b"x")

    content = content.replace(b"forward\0", METHOD.encode() + b"\0")
    content = content.replace(b"Fully Connected", LAYER.encode())
    content = re.sub(rb"dense\.(bias|weight)", overwritten, content)  # The keys of a .ptd.
    if in_operators:
        content = content.replace(b"XnnpackBackend", BACKEND.encode())
        content = re.sub(rb"aten::\w+", overwritten, content)
    return content


def hostile_copy(source, parent, in_operators=False):
    """With `in_operators`, operators and backends are renamed too, so the build cannot run."""
    folder = parent / hostile("folder")
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("xnnpack", "*.json", "*.bpte"))
    for path in folder.iterdir():
        if path.suffix in (".etrecord", ".pt2"):
            path.write_bytes(_planted_archive(path, in_operators))
        elif path.suffix in (".pte", ".ptd", ".etdp"):
            path.write_bytes(_planted_flatbuffer(path.read_bytes(), in_operators))
    return folder
