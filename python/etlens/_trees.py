"""The containers around a method's inputs and outputs, as its program records them."""

import json
import sys
from collections import OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from etlens._native import Error

_BUILT_IN = {
    "builtins.tuple": tuple,
    "builtins.list": list,
    "builtins.dict": dict,
    "collections.OrderedDict": OrderedDict,
}


@dataclass(frozen=True)
class Tree:
    type_name: str | None  # None for a leaf
    keys: Sequence[Any] | None  # where the children have names
    children: Sequence["Tree"]
    context: Any

    @staticmethod
    def parse(text: str) -> "Tree":
        return Tree._from_node(json.loads(text)[1])

    @staticmethod
    def _from_node(node: Mapping[str, Any]) -> "Tree":
        children = [Tree._from_node(child) for child in node["children_spec"]]
        try:
            keys = json.loads(node["context"] or "null")
        except ValueError:
            keys = None
        if node["type"] not in _BUILT_IN and keys and isinstance(keys[0], list):
            keys = keys[0]  # A dataclass lists its fields, and then those that are None.
        has_keys = isinstance(keys, list) and len(keys) == len(children)
        return Tree(node["type"], keys if has_keys else None, children, node["context"])

    def flatten(self, value: Any, place: str) -> Iterator[Any]:
        if self.type_name is None:
            yield value
            return
        labels = self.keys if self.keys is not None else range(len(self.children))
        for label, child, item in zip(
            labels, self.children, self._items(value, place), strict=True
        ):
            yield from child.flatten(item, f"{place}[{label!r}]")

    def _items(self, value: Any, place: str) -> Sequence[Any]:
        if self.keys is not None and isinstance(value, Mapping):
            if set(value) != set(self.keys):
                raise Error(f"{place} should have the keys {self.keys}, not {list(value)}.")
            return [value[key] for key in self.keys]
        if self.keys and all(hasattr(value, str(key)) for key in self.keys):
            return [getattr(value, key) for key in self.keys]
        value = _taken_apart_by_torch(value)
        if not isinstance(value, list | tuple):
            wanted = "a sequence" if self.keys is None else f"a dict with the keys {self.keys}"
            raise Error(f"{place} should be {wanted}, not a {type(value).__name__}.")
        if len(value) != len(self.children):
            raise Error(f"{place} should have {len(self.children)} items, not {len(value)}.")
        return value

    def unflatten(self, leaves: Iterator[Any]) -> Any:
        if self.type_name is None:
            return next(leaves)
        items = [child.unflatten(leaves) for child in self.children]
        container = _BUILT_IN.get(self.type_name)
        if container is None and (rebuilt := self._rebuilt_by_torch(items)) is not None:
            return rebuilt
        if self.keys is not None:
            return (container or dict)(zip(self.keys, items, strict=True))
        return (container or tuple)(items)

    def _rebuilt_by_torch(self, items: Sequence[Any]) -> Any:
        """A model's own output class, if this process has registered it."""
        pytree = sys.modules.get("torch.utils._pytree")
        if pytree is None:
            return None
        leaf: dict[str, Any] = {"type": None, "context": None, "children_spec": []}
        node = {
            "type": self.type_name,
            "context": self.context,
            "children_spec": [leaf] * len(items),
        }
        try:
            return pytree.tree_unflatten(items, pytree.treespec_loads(json.dumps([1, node])))
        except (NotImplementedError, KeyError, ValueError):
            return None


def _taken_apart_by_torch(value: Any) -> Any:
    """The children of a model's own input class, if this process has registered it."""
    registered = getattr(sys.modules.get("torch.utils._pytree"), "SUPPORTED_NODES", {})
    if isinstance(value, Mapping) or type(value) not in registered:
        return value
    return registered[type(value)].flatten_fn(value)[0]


def plain_containers(spec: Any, leaves: Iterator[Any]) -> Any:
    """Fills torch's TreeSpec, with a tuple in place of each container that is no dict or list."""
    if spec.is_leaf():
        return next(leaves)
    items = [plain_containers(child, leaves) for child in spec.children()]
    if spec.type in (dict, OrderedDict):
        return spec.type(zip(spec.context, items, strict=True))
    return items if spec.type is list else tuple(items)


def flatten_call(tree: Tree, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
    """`tree` is the pair (args, kwargs). What was exported as a keyword may come by position."""
    positional, named = tree.children
    count = len(positional.children)
    keys = named.keys or []
    if len(args) < count or len(args) > count + len(keys):
        wanted = f"{count} positional argument{'' if count == 1 else 's'}"
        wanted += f" and the keywords {list(keys)}" if keys else ""
        raise Error(f"it takes {wanted}, but got {len(args)}.")
    moved = dict(zip(keys, args[count:], strict=False))
    if twice := moved.keys() & kwargs.keys():
        raise Error(f"it was given {sorted(twice)} twice.")
    return [
        *positional.flatten(args[:count], "args"),
        *named.flatten(moved | dict(kwargs), "kwargs"),
    ]
