"""The text of an Interfile header: ``key := value`` lines, which may repeat."""

import math
import re
from collections import defaultdict
from pathlib import Path

from napari_spect.support import checks

_START = re.compile(rb"^[^\w;\r\n]*interfile[ \t]*:?[ \t]*=", re.I | re.M)
_SEPARATOR = re.compile(r":\s?=|[:=]")
_IGNORED_IN_KEYS = re.compile(r"[\s_!#\ufeff]")
_EXPONENT_WITHOUT_E = re.compile(r"(?<=\d)(?=[+-]\d\d$)")


def is_header(start: bytes) -> bool:
    """Whether a file that starts with these bytes is an Interfile header."""
    return bool(_START.search(start.replace(b"\r", b"\n")))


def plain(text: str) -> str:
    """Drop what does not matter in a key, or in a word from a fixed list."""
    return _IGNORED_IN_KEYS.sub("", text).lower().replace("center", "centre")


class Header:
    """Every value of every key, in the file's order.

    A commented-out key is kept as ``";key"``, since SIMIND hides figures there.
    Look-ups take `head`, as (index, heads), for keys that repeat once per head.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._values: dict[str, list[str]] = defaultdict(list)
        with path.open("rb") as file:
            raw = file.read(checks.MAX_HEADER_BYTES + 1)
        text = re.sub(r"\r\n?", "\n", raw.decode("utf-8-sig", errors="replace"))
        for line in text.replace("\\\n", "").split("\n"):
            key, *rest = _SEPARATOR.split(line, maxsplit=1)
            if plain(key) == "endofinterfile":
                return  # binary data may follow
            if rest and ";" not in key.strip().lstrip(";"):
                self._values[plain(key)].append(rest[0].partition(";")[0].strip())
        if len(raw) > checks.MAX_HEADER_BYTES:
            raise ValueError(
                f"The header runs past the limit of {checks.MAX_HEADER_BYTES:,} "
                "bytes. End it with '!END OF INTERFILE :='."
            )
        if not text.endswith("\n"):
            raise ValueError(
                "The header stops in mid-line, so it may be truncated. Copy it "
                "again, or end it with '!END OF INTERFILE :='."
            )

    def __contains__(self, key: str) -> bool:
        return plain(key) in self._values

    def every(self, key: str) -> list[str]:
        """All of a key's values, empty ones too."""
        return self._values.get(plain(key), [])

    def text(self, key: str, head: tuple[int, int] = (0, 1)) -> str:
        """The value on which a key's repeats agree; empty if there is none."""
        index, heads = head
        values = self.every(key)
        if len(values) % heads == 0:
            values = values[index::heads]
        elif index and len(values) == 1:
            values = []
        distinct = list({plain(value): value for value in values if value}.values())
        if len(distinct) > 1:
            raise ValueError(
                f"'{key}' is both {distinct[0][:40]!r} and {distinct[1][:40]!r}. "
                "Keep one value, or give each part of the data its own header."
            )
        return distinct[0] if distinct else ""

    def word(self, key: str, options: list[str], head: tuple[int, int] = (0, 1)) -> str:
        """One of `options`, or empty if the key is."""
        value = self.text(key, head)
        known = {plain(option): option for option in options} | {"": ""}
        if plain(value) in known:
            return known[plain(value)]
        return checks.choice(f"'{key}'", value[:40], options)

    def number(self, key: str, head: tuple[int, int] = (0, 1)) -> float | None:
        """A finite number, or None if the key is empty."""
        value = self.text(key, head)
        return to_number(key, value) if value else None

    def count(
        self, key: str, default: int | None = None, head: tuple[int, int] = (0, 1)
    ) -> int:
        """A positive whole number, which is required unless there is a default."""
        value = self.number(key, head)
        if value is not None:
            return checks.count(f"'{key}'", value, checks.MAX_VOXELS)
        if default is None:
            raise ValueError(f"The header has no '{key}'. Add '{key} := ...' to it.")
        return default

    def numbers(
        self, key: str, expected: int, head: tuple[int, int] = (0, 1)
    ) -> list[float]:
        """No value, one value, or a list of the `expected` length."""
        value = self.text(key, head)
        listed = value.strip("{} \t")
        # Only the expected length tells a list's commas from decimal commas.
        by_space = [word.strip(",") for word in listed.split() if word != ","]
        by_comma = listed.replace(",", " ").split()
        for words in by_space, by_comma:
            if len(words) == expected:
                return [to_number(key, word) for word in words]
        if len(by_comma) <= 1 or (by_space == [value] and len(by_comma) == 2):
            return [to_number(key, word) for word in by_space]
        raise ValueError(
            f"'{key}' lists {len(by_comma)} values where {expected} are needed. "
            f"Give one value, or {expected}."
        )


def to_number(key: str, text: str) -> float:
    """Read ``3.32``, ``3,32`` or ``+3.320000+00``."""
    try:
        value = float(_EXPONENT_WITHOUT_E.sub("e", text.replace(",", ".")))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(
            f"'{key}' is {text[:40]!r}. Give a plain number, such as 3.32."
        )
    return value
