"""Size limits, and the checks that turn bad input into a clear ValueError."""

import difflib
import math
from collections.abc import Iterable, Sequence
from numbers import Real
from typing import Any

import numpy as np

MAX_VOXELS = 2**29  # 812³, or a 23,000² film
MAX_VIEWS = 4096
MAX_DRAWS = 10_000
MAX_HEADER_BYTES = 2**20


def number(name: str, value: Any, *, above: float = -math.inf) -> float:
    """Return `value` as a finite float that is greater than `above`."""
    if not isinstance(value, Real) or not above < float(value) < math.inf:
        bound = f" above {above:g}" if above > -math.inf else ""
        raise ValueError(f"{name} is {value}. Give a finite number{bound}.")
    return float(value)


def non_negative(name: str, value: Any) -> float:
    """Return `value` as a finite float that is zero or more."""
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} is {value}. Give a finite number, 0 or more.")
    return float(value)


def count(name: str, value: Any, most: int, *, least: int = 1) -> int:
    """Return `value` as a whole number from `least` to `most`."""
    if not isinstance(value, Real) or not least <= float(value) <= most or value % 1:
        raise ValueError(
            f"{name} is {value}. Give a whole number from {least} to the limit "
            f"of {most:,}."
        )
    return int(float(value))


def choice(name: str, value: Any, options: Iterable[str]) -> str:
    """Return the option that `value` names in any case, or suggest the nearest."""
    known = {option.lower(): option for option in options}
    typed = str(value).lower()
    if typed in known:
        return known[typed]
    nearest = difflib.get_close_matches(typed, known, n=1, cutoff=0.5)
    hint = f" Did you mean {known[nearest[0]]!r}?" if nearest else ""
    raise ValueError(
        f"Unknown {name} {value!r}.{hint} Choose from {', '.join(known.values())}."
    )


def size(name: str, shape: Sequence[int]) -> None:
    """Refuse an array of this shape before anything is allocated for it."""
    if math.prod(map(int, shape)) > MAX_VOXELS:
        raise ValueError(
            f"{name} would hold {by(shape)} values, past the limit of "
            f"{MAX_VOXELS:,}. Crop it or use larger pixels."
        )


def spacing(value: Any, ndim: int) -> tuple[float, ...]:
    """Return one positive length per axis, from one length or one for each."""
    lengths = np.ravel(value).tolist()
    if len(lengths) not in (1, ndim):
        raise ValueError(
            f"spacing has {len(lengths)} values for {ndim} axes. "
            "Give one value in mm, or one per axis."
        )
    lengths = [number("spacing", length, above=0) for length in lengths]
    return tuple(lengths * (ndim // len(lengths)))


def by(values: Iterable[float]) -> str:
    """Write a shape or a spacing as people do: ``97 x 137``."""
    return " x ".join(f"{v:.4g}" if isinstance(v, float) else str(v) for v in values)
