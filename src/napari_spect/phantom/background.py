"""Find the fog or the offset that surrounds an object.

A background is a level that nearly all of the image's edge shares, and from which
a coherent object stands well clear. Every test is a ratio, so the answer scales
with the intensity.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

_INSETS = (0.06, 0.03, 0.0)  # scans darken towards their rim, so look inside it first
_EDGE_SHARE = 0.75  # the rest may be a tight crop or a neighbouring section
_NOISE = 3  # sigmas within which a pixel is background
_CLEAR = 6  # sigmas beyond which a pixel is surely object
_THIN_RIM = 0.8  # the share of the image that is left inside a thin rim of zeros
_LARGE_OBJECT = 0.3  # the share of a film that a section takes, and an insert does not


@dataclass(frozen=True)
class Background:
    """A level, the standard deviation about it, and the object's typical excess.

    `contrast` is negative if the object is darker. `share` is the object's part of
    the image.
    """

    level: float
    noise: float
    contrast: float
    share: float

    def holds(self, value: float) -> bool:
        """Tell whether a value lies within the noise."""
        return abs(value - self.level) <= _NOISE * self.noise

    def object_in(self, data: np.ndarray) -> np.ndarray:
        """Return the pixels that belong to the object."""
        if not self.noise:
            return data > self.level
        from scipy import ndimage

        # Fog is uneven as well as noisy, so each threshold has a floor. Specks and
        # streaks pass the first, but nowhere reach the second.
        faint = max(_NOISE * self.noise, 0.05 * self.contrast)
        clear = max(_CLEAR * self.noise, 0.25 * self.contrast)
        patches, count = ndimage.label(data > self.level + faint)
        keep = np.zeros(count + 1, bool)
        keep[patches[data > self.level + clear]] = True
        return keep[patches]


def find_background(data: np.ndarray) -> Background | None:
    """Return the background of a finite image, or None if it is zero or absent."""
    data = data.squeeze()
    if data.ndim < 2:
        return None
    film = data[support(data)]
    if sorted(film.shape)[-2] < 8:  # too small to have an edge and an inside
        return None
    most = 256 if film.ndim == 2 else 64
    sample = film[tuple(slice(None, None, math.ceil(n / most)) for n in film.shape)]
    if np.mean(np.concatenate(_edges(sample)) == 0) > 0.5:
        return None  # the zeros follow an outline: they are no rim, but the background

    found = []
    for inset in _INSETS:
        inner = tuple(slice(int(inset * n), n - int(inset * n)) for n in sample.shape)
        background = _surrounding(sample[inner])
        if background and _is_film(background, film.size / data.size):
            found.append(background)
    # A ring that runs through a bright cortex makes the rest look dark.
    return max(found, key=lambda background: background.contrast > 0, default=None)


def support(data: np.ndarray) -> tuple[slice, ...]:
    """Return the smallest box outside which the image is zero."""
    filled = data != 0
    box = []
    for axis in range(data.ndim):
        used = filled.any(tuple(a for a in range(data.ndim) if a != axis))
        box.append(slice(used.argmax(), len(used) - used[::-1].argmax()))
    return tuple(box)


def _is_film(background: Background, inside_rim: float) -> bool:
    """Tell a film in a rim of zeros from a warm rectangle with inserts."""
    if inside_rim == 1:
        return True
    signs = inside_rim >= _THIN_RIM, background.share >= _LARGE_OBJECT
    return any(signs) if background.noise else all(signs)


def _edges(box: np.ndarray) -> list[np.ndarray]:
    """Return the 4 edges of a slice or the 12 of a volume, whose faces may be cut."""
    return [
        box[(*ends[:axis], slice(None), *ends[axis:])]
        for axis in range(box.ndim)
        for ends in itertools.product((0, -1), repeat=box.ndim - 1)
    ]


def _surrounding(box: np.ndarray) -> Background | None:
    """Return the background that the edges of `box` lie in, if there is one."""
    edges = _edges(box)
    ring = np.concatenate(edges)
    level, noise = _level_and_noise(ring, edges, np.ptp(box))
    if np.mean(abs(ring - level) <= _NOISE * noise) < _EDGE_SHARE:
        return None

    excess = box - level
    clear = abs(excess) > _CLEAR * noise
    sign = np.sign(excess[clear].sum())
    excess *= sign
    inside = excess > _CLEAR * noise
    if not inside.any():
        return None
    if inside.mean() < 2 * np.mean(sign * (ring - level) > _CLEAR * noise):
        return None  # as common on the edge as within: a crop from inside the tissue
    if noise:
        tail = np.count_nonzero(excess > _NOISE * noise) - inside.sum()
        joined = np.count_nonzero(inside[1:] & inside[:-1])
        # The tail of one broad distribution thins out, and its pixels are scattered.
        if tail - 0.005 * box.size > inside.sum() or 2 * joined < inside.sum():
            return None
        if not _is_grainy(edges, level, _NOISE * noise):
            return None  # the foot of a smooth hill
    elif np.mean(excess < 0) > 0.01:
        return None  # one flat tissue between a hotter and a colder one
    contrast = sign * np.median(excess[inside])
    return Background(level, noise, float(contrast), float(inside.mean()))


def _level_and_noise(
    ring: np.ndarray, edges: list[np.ndarray], span: float
) -> tuple[float, float]:
    """Return the mean and standard deviation of the ring without its outliers."""
    level = np.sort(ring)[ring.size // 2]
    distance = abs(ring - level)
    noise = 1.4826 * np.median(distance)
    step = np.min(distance, where=distance > 1e-12 * span, initial=np.inf)
    # Coarse grey levels put most of the fog on one value, and hide its noise.
    coarse = step < span / 7 and _is_grainy(edges, level, 1.5 * step)
    least = 0.45 * step if coarse else 0.0
    if not (noise or least):
        return float(level), 0.0
    for _ in range(3):
        near = ring[abs(ring - level) <= 1.001 * _NOISE * max(noise, least)]
        level, noise = near.mean(), near.std()
    return float(level), float(max(noise, least))


def _is_grainy(edges: list[np.ndarray], level: float, reach: float) -> bool:
    """Tell whether the values near a level go up and down along the edges."""
    turns = 0
    for edge in edges:
        slopes = np.sign(np.diff(edge[abs(edge - level) <= reach]))
        turns += np.count_nonzero(np.diff(slopes[slopes != 0]))
    return turns >= 3 * len(edges)
