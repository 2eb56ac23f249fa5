"""Turns a path, or an object of ours, of torch's or of upstream's, into files."""

import copy
import dataclasses
import io
import os
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

from etlens._native import Error, File
from etlens._trees import plain_containers

PathLike: TypeAlias = str | os.PathLike[str]
FileSource: TypeAlias = str | File


@runtime_checkable
class HasFiles(Protocol):
    def _files(self) -> tuple[list[File], list[File]]:
        """Its files, and apart from them its debug buffers."""


def path_text(path: PathLike | None) -> str:
    return "" if path is None else os.fspath(path)


def file_written_by(name: str, write: Callable[[str], object]) -> File:
    """For writers that need a path. The mapping outlives the file's name."""
    with tempfile.TemporaryDirectory() as folder:
        write(str(Path(folder, name)))
        file = File.open(str(Path(folder, name)))
    file.name = name
    return file


def is_exported_program(item: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(item, torch.export.ExportedProgram)


def is_etrecord(item: object) -> bool:
    """By its name, so that upstream need not be imported."""
    return type(item).__name__ == "ETRecord"


def file_source(item: Any, name: str) -> FileSource:
    """A path, bytes, an ExportedProgram or an ETRecord. `name` is for one that has none."""
    if isinstance(item, str | os.PathLike):
        return os.fspath(item)
    if isinstance(item, File):
        return item
    if isinstance(item, bytes | bytearray | memoryview):
        return File(name, bytes(item))
    if is_exported_program(item):
        if item.dialect == "EDGE":
            return _record_of_edge_programs({"forward": item})
        return file_written_by("model.pt2", lambda path: _save_export(item, path))
    if _is_manager(item) and not hasattr(item, "buffer"):
        return _files_of_manager(item)[0]
    if is_etrecord(item):
        return file_written_by("model.etrecord", item.save)
    hint = (
        "Export it first, with torch.export.export" if hasattr(item, "forward") else "Pass a path"
    )
    raise Error(
        f"an object of the type {type(item).__name__} is not a file that etlens knows. {hint}."
    )


def gather(items: Iterable[Any]) -> tuple[list[FileSource], list[FileSource]]:
    """The files that the items stand for, and apart from them their debug buffers."""
    files: list[FileSource] = []
    values: list[FileSource] = []
    for item in items:
        if isinstance(item, HasFiles):
            own, buffers = item._files()
            files += own
            values += buffers
        elif _is_manager(item):
            files += _files_of_manager(item)
        else:
            files.append(file_source(item, f"argument {len(files)}"))
    return files, values


def without_kind(kind: str, sources: Iterable[FileSource]) -> list[FileSource]:
    """Drops what objects brought along, such as a program's own trace. Paths stay."""
    return [each for each in sources if isinstance(each, str) or each.kind != kind]


def _is_manager(item: object) -> bool:
    """Whether it is upstream's EdgeProgramManager or ExecutorchProgramManager."""
    return hasattr(item, "exported_program") and hasattr(item, "methods")


def _savable(program: Any) -> Any:
    """torch saves only containers with a registered name, which most namedtuples lack."""
    pytree = sys.modules["torch.utils._pytree"]
    root = program.module_call_graph[0]
    specs = {}
    for name in "in_spec", "out_spec":
        spec = getattr(root.signature, name)
        try:
            pytree.treespec_dumps(spec)
        except (NotImplementedError, TypeError):
            specs[name] = pytree.tree_structure(
                plain_containers(spec, iter(range(spec.num_leaves)))
            )
    if not specs:
        return program
    plain = copy.copy(program)
    signature = dataclasses.replace(root.signature, **specs)
    plain._module_call_graph = [dataclasses.replace(root, signature=signature)]
    if "in_spec" in specs and program.example_inputs is not None:
        leaves = pytree.tree_leaves(program.example_inputs)
        plain._example_inputs = plain_containers(root.signature.in_spec, iter(leaves))
    return plain


def _save_export(program: Any, path: str) -> None:
    try:
        sys.modules["torch"].export.save(_savable(program), path)
    except Exception as error:
        raise Error(f"torch.export.save cannot save this program: {error}") from error


def _files_of_manager(manager: Any) -> list[File]:
    if not hasattr(manager, "buffer"):
        programs = {name: manager.exported_program(name) for name in sorted(manager.methods)}
        return [_record_of_edge_programs(programs)]
    files = [File("model.pte", bytes(manager.buffer))]
    for name, weights in (manager._tensor_data or {}).items():
        files.append(File(f"{name.removesuffix('.ptd')}.ptd", bytes(weights)))
    try:
        record = manager.get_etrecord()
    except RuntimeError:  # It was lowered without generate_etrecord.
        return files
    return [*files, file_written_by("model.etrecord", record.save)]


def _record_of_edge_programs(programs: Mapping[str, Any]) -> File:
    """Only upstream can serialize its edge operators."""
    from executorch.exir.serde.serialize import serialize

    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.writestr("ETRECORD_V0", "")
        for method, program in programs.items():
            saved = serialize(_savable(program))
            entry = f"edge_dialect_exported_program/{method}"
            archive.writestr(entry, saved.exported_program)
            archive.writestr(f"{entry}_state_dict", saved.state_dict)
            archive.writestr(f"{entry}_constants", saved.constants)
    return File("model.etrecord", content.getvalue())
