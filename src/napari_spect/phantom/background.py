"""Find the fog or the offset that surrounds an object.

A background is a level that most of the image's edge shares, and from which
a coherent object stands well clear. Every test is a ratio, so the answer scales
with the intensity.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from napari_spect.phantom.frame import extended, is_tilted, support, thinned

_INSETS = (0.0, 0.015, 0.03, 0.06)  # scans darken towards their rim, so look inside it
_EDGE_SHARE = 0.7  # of the edge; the rest may be a neighbouring section
_TIGHT_CROP = 0.6  # an object of this share leaves little but the corners free
_NOISE = 3  # sigmas within which a pixel is background
_CLEAR = 6  # sigmas beyond which a pixel is surely object
_THIN_RIM = 0.88  # the share of each side that is left inside a thin rim of zeros
_LARGE_OBJECT = 0.3  # the share of a film that a section takes, and an insert does not
_VARIED = 0.2  # a section's values spread by more than this share of their mean


@dataclass(frozen=True)
class Background:
    """A level, the standard deviation about it, and the object's typical excess.

    `contrast` is negative if the object is darker. `share` is the object's part of
    the image, and `spread` the standard deviation of its excess over the mean.
    """

    level: float
    noise: float
    contrast: float
    share: float
    spread: float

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
    sample, inside_rim = thinned(film), (film.size / data.size) ** (1 / data.ndim)
    if is_tilted(sample):
        sample, inside_rim = extended(sample), 0
    elif np.mean(np.concatenate(_edges(sample)) == 0) > 0.5:
        return None  # the zeros follow an outline: they are no rim, but the background

    found: list[Background] = []
    for inset in _INSETS:
        inner = tuple(slice(int(inset * n), n - int(inset * n)) for n in sample.shape)
        # Once a ring has shown that there is fog, one further in need only measure
        # it, and may well run through more of the object.
        foggy = any(background.noise for background in found)
        background = _surrounding(sample[inner], strict=not foggy)
        if not background or not _is_film(background, inside_rim):
            continue
        if not found or _refines(background, found[-1]):
            found.append(background)
    return found[-1] if found else None


def _refines(inner: Background, outer: Background) -> bool:
    """Tell the fog inside a dark rim from a ring that runs through tissue."""
    if (inner.contrast > 0) != (outer.contrast > 0):
        return False
    return inner.noise <= 3 * outer.noise if outer.noise else inner.noise > 0


def _is_film(background: Background, inside_rim: float) -> bool:
    """Tell a film in a rim of zeros from a warm rectangle with inserts."""
    if inside_rim == 1:
        return True
    signs = inside_rim >= _THIN_RIM, background.share >= _LARGE_OBJECT
    if background.noise:
        return any(signs) or background.spread > _VARIED
    return all(signs)


def _edges(box: np.ndarray) -> list[np.ndarray]:
    """Return the 4 edges of a slice or the 12 of a volume, whose faces may be cut."""
    return [
        np.moveaxis(box, axis, -1)[ends]
        for axis in range(box.ndim)
        for ends in itertools.product((0, -1), repeat=box.ndim - 1)
    ]


def _surrounding(box: np.ndarray, *, strict: bool) -> Background | None:
    """Return the background that the edges of `box` lie in, if there is one."""
    edges = _edges(box)
    ring = np.concatenate(edges)
    level, noise = _level_and_noise(ring, edges, np.ptp(box))
    near, clear = _NOISE * noise, _CLEAR * noise
    share = np.mean(abs(ring - level) <= near)
    if share < 0.5:
        return None

    # From here on the object is upwards, whether it is bright or dark.
    excess = box - level
    sign = np.sign(excess[abs(excess) > clear].sum())
    excess *= sign
    ring = sign * (ring - level)
    inside = excess > clear
    size = int(np.count_nonzero(inside))
    if 2 * np.count_nonzero(inside[1:] & inside[:-1]) <= size:
        return None  # nothing, or scattered outliers
    if np.mean(ring < -clear) > 0.05 or (not noise and np.mean(excess < 0) > 0.01):
        return None  # a tissue between a hotter and a colder one
    corners = inside[np.ix_(*[[0, -1]] * box.ndim)].mean()
    surrounded = (
        share >= (_EDGE_SHARE if ring.size > 128 else 0.95)  # a short edge says less
        and corners <= (0.25 if noise else 0)
        and inside.mean() >= 2 * np.mean(ring > clear)
    )
    if strict and not (surrounded or (corners == 0 and inside.mean() > _TIGHT_CROP)):
        return None  # a crop from inside the tissue

    contrast = np.median(excess[inside])
    if noise:
        between = np.count_nonzero(excess > near) - size
        faint_spot = contrast < 1.5 * clear and size < 0.05 * box.size
        if between > size + 0.005 * box.size or faint_spot:
            return None  # the tail of one broad distribution
        if strict and not _is_grainy(edges, level, near):
            return None  # the foot of a smooth hill
    spread = excess[inside].std() / excess[inside].mean()
    return Background(level, noise, float(sign * contrast), size / box.size, spread)


def _level_and_noise(
    ring: np.ndarray, edges: list[np.ndarray], span: float
) -> tuple[float, float]:
    """Return the mean and standard deviation of the ring without its outliers."""
    # Start among the densest values: the median may be dragged off by the object.
    ordered, n = np.sort(ring), int(0.4 * ring.size)
    first = np.argmin(ordered[n:] - ordered[:-n])
    level = ordered[first + n // 2]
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
        turns += int(np.count_nonzero(np.diff(slopes[slopes != 0])))
    return turns >= 3 * len(edges)
