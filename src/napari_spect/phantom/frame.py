"""Where a film lies within a frame of zeros, as padding or turning it leaves one."""

import math

import numpy as np

_MOST_CORNERS = 8  # a rectangle whose own corners were cut off by the image's edge


def support(data: np.ndarray) -> tuple[slice, ...]:
    """Return the smallest box outside which the image is zero."""
    filled = data != 0
    box = []
    for axis in range(data.ndim):
        used = filled.any(tuple(a for a in range(data.ndim) if a != axis))
        box.append(slice(used.argmax(), len(used) - used[::-1].argmax()))
    return tuple(box)


def thinned(data: np.ndarray) -> np.ndarray:
    """Return evenly spaced pixels: enough to judge an image by."""
    most = 256 if data.ndim == 2 else 64
    return data[tuple(slice(None, None, math.ceil(n / most)) for n in data.shape)]


def is_tilted(box: np.ndarray) -> bool:
    """Tell whether the pixels above zero form a solid, straight-sided, tilted sheet."""
    if box.ndim != 2 or min(box.shape) < 32:
        return False
    sample = thinned(box)
    inside = sheet(sample)
    if inside.mean() > 0.99 or np.count_nonzero(sample) < 0.99 * inside.sum():
        return False
    from skimage.measure import approximate_polygon, find_contours

    outline = max(find_contours(np.pad(inside, 1)), key=len)
    corners = approximate_polygon(outline, 1 + 0.005 * max(sample.shape))
    return len(corners) <= _MOST_CORNERS + 2  # it starts anywhere, and ends there too


def sheet(box: np.ndarray) -> np.ndarray:
    """Return each row's pixels from the first to the last that is not zero."""
    filled = box != 0
    onwards = np.logical_or.accumulate
    return onwards(filled, axis=1) & onwards(filled[:, ::-1], axis=1)[:, ::-1]


def extended(box: np.ndarray) -> np.ndarray:
    """Continue a tilted sheet to the edges, from just inside its blurred border."""
    from scipy import ndimage

    outside = ~ndimage.binary_erosion(sheet(box), iterations=3)
    _, nearest = ndimage.distance_transform_edt(outside, return_indices=True)
    return box[tuple(nearest)]
