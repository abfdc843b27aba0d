"""Put arrays on disk without loss, and without harm to the files already there."""

import errno
import os
import secrets
import shutil
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np


def as_floats(values: np.ndarray) -> np.ndarray:
    """Little-endian float32 if that loses nothing, and float64 otherwise."""
    with np.errstate(over="ignore"):
        single = np.ascontiguousarray(values, "<f4")
    if np.array_equal(single, values, equal_nan=True):
        return single
    return np.ascontiguousarray(values, "<f8")


def storable(values: np.ndarray) -> np.ndarray:
    """The same values in a type that other programs read; labels stay integers."""
    if values.dtype.kind not in "buif":
        raise ValueError(f"The image holds {values.dtype} values. Give real numbers.")
    if values.dtype.kind != "f":
        dtype = np.dtype("u1") if values.dtype.kind == "b" else values.dtype
        dtype = dtype.newbyteorder("<") if dtype.itemsize < 8 else np.dtype("<i4")
        integers = np.ascontiguousarray(values, dtype)
        if np.array_equal(integers, values):
            return integers
    return as_floats(values)


def replace_together(contents: Mapping[Path, Sequence[bytes | memoryview]]) -> None:
    """Write files of one folder so that either all of them change, or none."""
    folder = next(iter(contents)).parent
    needed = sum(memoryview(p).nbytes for parts in contents.values() for p in parts)
    if needed > (free := shutil.disk_usage(folder).free):
        raise OSError(errno.ENOSPC, f"{needed:,} bytes are needed, {free:,} are free")
    for path in contents:
        # Renaming would replace these without complaint.
        if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
            raise OSError(errno.EACCES, f"'{path.name}' is read-only or a folder")
    drafts = {path: _unused_name(folder) for path in contents}
    with ExitStack() as tidy:
        for path, parts in contents.items():
            with drafts[path].open("xb") as file:
                tidy.callback(drafts[path].unlink, missing_ok=True)
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
        _swap_in(drafts)


def _swap_in(drafts: dict[Path, Path]) -> None:
    *firsts, last = drafts
    backups = {path: _unused_name(path.parent) for path in firsts if path.exists()}
    with ExitStack() as undo:
        for path in firsts:
            if path in backups:
                path.replace(backups[path])
                undo.callback(backups[path].replace, path)
            else:
                undo.callback(path.unlink, missing_ok=True)
            drafts[path].replace(path)
        drafts[last].replace(last)
        undo.pop_all()
    for backup in backups.values():
        backup.unlink()


def _unused_name(folder: Path) -> Path:
    return folder / f".napari-spect-{secrets.token_hex(6)}"
