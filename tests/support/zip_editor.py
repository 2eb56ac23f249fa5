"""Reads and changes the entries of a .pt2 or an ETRecord."""

import json
import zipfile


def entries_of(source):
    with zipfile.ZipFile(source) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def edited_zip(source, target, changes, compression=zipfile.ZIP_STORED):
    """A copy with the entries in `changes` replaced by JSON, or removed where that is None."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            if name not in changes:
                new.writestr(name, old.read(name))
        for name, content in changes.items():
            if content is not None:
                new.writestr(name, json.dumps(content))
    return target


def with_entry(source, target, name, content):
    with zipfile.ZipFile(edited_zip(source, target, {name: None}), "a") as archive:
        archive.writestr(name, content)
    return target
