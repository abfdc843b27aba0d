"""Write files without harm to the ones already there."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

_REMEDIES = {
    errno.ENOSPC: "The disk is full: free some space, or save elsewhere.",
    errno.ENOENT: "Create the folder first.",
    **dict.fromkeys(
        (errno.EACCES, errno.EPERM, errno.EROFS),
        "Save to a folder and name that are not read-only.",
    ),
}


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn a failure to write into a ValueError that names the remedy."""
    try:
        yield
    except OSError as error:
        remedy = _REMEDIES.get(error.errno or 0, "Try another name or folder.")
        raise ValueError(
            f"Cannot write '{path.name}': {error.strerror or error}. {remedy}"
        ) from error


def save(path: str | os.PathLike[str], content: bytes) -> None:
    """Write one file, whole or not at all."""
    path = Path(path).expanduser()
    with explaining(path):
        replace_together({path: [content]})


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
                if path.exists():  # a private file stays private
                    shutil.copymode(path, drafts[path])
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
