"""The types in which arrays go to disk without loss."""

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
