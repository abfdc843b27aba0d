"""The forward and back projection kernels: one sweep through the image per comb.

Images come staged as (image, row, slice, padded column). A `plane` holds one value
per slice and ray, inside a border of zeros and `margin` spare slices on either side,
in which blur can leave the volume and return.
"""

import math
from typing import Any

import numpy as np

from napari_spect.scanner import blur
from napari_spect.scanner.staging import PAD
from napari_spect.support.simd import WIDTH, exp2, load, preceding, splat, store
from napari_spect.support.threads import helper, kernel

_HALF_STEP = 0.5 * 0.1 * math.log2(math.e)  # 1/cm times mm, to halvings of intensity


@helper
def _crossing(comb: Any, step: int, z: int, shape: tuple[int, ...]) -> Any:
    """Where a comb crosses a row.

    Returns the flat index of the pixel left of ray 0, the rays' distance from
    their left pixels, and the first and last ray that meet the image.
    """
    slices, pitch = shape[-2:]
    column = comb.column + step * comb.shear
    left = math.floor(column)
    row = comb.first_row + step * comb.turn
    at = (row * slices + z) * pitch + PAD + left
    first = max(-1 - left, 0) // WIDTH * WIDTH
    return at, column - left, first, min(pitch - 2 * PAD - left, comb.rays)


@helper
def _weights(comb: Any, fraction: float) -> Any:
    """The left and right pixel's share in a ray; a view's combs share each pixel."""
    left = max(1 - comb.per_view * fraction, 0.0)
    right = max(1 - comb.per_view * (1 - fraction), 0.0)
    return splat(left), splat(right)


@helper
def _absorption(comb: Any, fraction: float, sign: float) -> Any:
    scale = sign * _HALF_STEP * comb.path_mm
    return splat(scale * (1 - fraction)), splat(scale * fraction)


@helper
def _transmit(mu: np.ndarray, at: int, weights: Any, log2: np.ndarray, ray: int) -> Any:
    """Carry the rays' log transmission across a row; return it at the row's centre."""
    half = weights[0] * load(mu, at) + weights[1] * load(mu, at + 1)
    centre = load(log2, ray) + half
    store(log2, ray, centre + half)
    return centre


@kernel
def transmissions(
    mu: np.ndarray, combs: np.ndarray, picks: np.ndarray, out: np.ndarray
) -> None:
    """Find log2 of each ray's transmission through the whole image."""
    rows, slices, _ = mu.shape
    for c in picks:
        comb = combs[c]
        for step in range(rows):
            at, fraction, first, last = _crossing(comb, step, 0, mu.shape)
            weights = _absorption(comb, fraction, -1.0)
            for z in range(slices):
                ray = (c * slices + z) * out.shape[2]
                for j in range(first, last, WIDTH):
                    _transmit(mu, at + z * mu.shape[2] + j, weights, out, ray + j)


@helper
def _clear(array: np.ndarray) -> None:
    for i in range(0, array.size, WIDTH):
        store(array, i, 0)


@kernel
def forward(
    images: np.ndarray,
    mu: np.ndarray,
    combs: np.ndarray,
    picks: np.ndarray,
    slots: np.ndarray,
    first_bin: np.ndarray,
    band: np.ndarray,
    axial: np.ndarray,
    margin: int,
    through: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the projection along comb ``picks[n]`` to ``out[:, slots[n]]``."""
    _, rows, slices, columns = images.shape
    _, most, taps = band.shape
    pitch, bins = most + 2 * WIDTH, out.shape[3]
    plane = np.empty((slices + 2 * margin, pitch), np.float32)
    spare, weights = np.empty_like(plane), np.empty((2, pitch), np.float32)
    log2 = np.empty((slices, most), np.float32)
    values = np.empty(most, np.float32)
    line = np.empty((bins // WIDTH + 1) * WIDTH + 2 * taps, np.float32)
    for b in range(len(images)):
        image = b * rows * slices * columns
        for n in range(len(picks)):
            c = picks[n]
            comb = combs[c]
            _clear(plane), _clear(spare), _clear(weights)
            for i in range(0, log2.size if mu.size else 0, WIDTH):
                store(log2, i, load(through, c * log2.size + i))
            for start in range(0, rows, comb.slab):
                if start and comb.blur_steps:
                    far = blur.slab_middle(comb, start - comb.slab, rows)
                    near = blur.slab_middle(comb, start, rows)
                    blur.plan_blur(comb, far, near, weights)
                    for _ in range(comb.blur_steps):
                        blur.blur_once(plane, spare, weights, comb.rays, np.intp(1))
                        plane, spare = spare, plane
                for z in range(slices):
                    ray = (z + margin) * pitch + WIDTH
                    for step in range(start, min(start + comb.slab, rows)):
                        at, fraction, first, last = _crossing(
                            comb, step, z, images.shape
                        )
                        left, right = _weights(comb, fraction)
                        absorb = _absorption(comb, fraction, 1.0)
                        for j in range(first, last, WIDTH):
                            value = left * load(images, image + at + j)
                            value = value + right * load(images, image + at + j + 1)
                            if mu.size:
                                value = value * exp2(
                                    _transmit(mu, at + j, absorb, log2, z * most + j)
                                )
                            store(plane, ray + j, load(plane, ray + j) + value)
            for z in range(slices):
                blur.blur_slices(
                    plane, z + margin, axial[c], comb.rays, values, np.intp(0)
                )
                _clear(line)
                blur.rays_to_bins(values, first_bin[c], band[c], comb.rays, line)
                for i in range(bins):
                    out[b, slots[n], z, i] += line[taps + i]


@kernel
def backward(
    projections: np.ndarray,
    mu: np.ndarray,
    combs: np.ndarray,
    picks: np.ndarray,
    slots: np.ndarray,
    first_bin: np.ndarray,
    band: np.ndarray,
    axial: np.ndarray,
    margin: int,
    images: np.ndarray,
) -> None:
    """The adjoint of `forward`: each of its steps transposed, in reverse order."""
    _, rows, slices, columns = images.shape
    _, most, taps = band.shape
    pitch, bins = most + 2 * WIDTH, projections.shape[3]
    plane = np.empty((slices + 2 * margin, pitch), np.float32)
    spare, weights = np.empty_like(plane), np.empty((2, pitch), np.float32)
    log2 = np.empty((slices, most), np.float32)
    line = np.empty((bins // WIDTH + 1) * WIDTH + 2 * taps, np.float32)
    _clear(line)
    for b in range(len(images)):
        image = b * rows * slices * columns
        for n in range(len(picks)):
            c = picks[n]
            comb = combs[c]
            _clear(plane), _clear(spare), _clear(weights), _clear(log2)
            for z in range(slices):
                for i in range(bins):
                    line[taps + i] = projections[b, slots[n], z, i]
                blur.bins_to_rays(
                    line, first_bin[c], band[c], comb.rays, spare[z + margin]
                )
            for z in range(1, len(plane) - 1):
                blur.blur_slices(
                    spare, z, axial[c], comb.rays, plane, z * pitch + WIDTH
                )
            for start in range((rows - 1) // comb.slab * comb.slab, -1, -comb.slab):
                for z in range(slices):
                    ray = (z + margin) * pitch + WIDTH
                    for step in range(min(start + comb.slab, rows) - 1, start - 1, -1):
                        at, fraction, first, last = _crossing(
                            comb, step, z, images.shape
                        )
                        left, right = _weights(comb, fraction)
                        absorb = _absorption(comb, fraction, -1.0)
                        earlier = splat(0)
                        for j in range(first, last, WIDTH):
                            value = load(plane, ray + j)
                            if mu.size:
                                value = value * exp2(
                                    _transmit(mu, at + j, absorb, log2, z * most + j)
                                )
                            sums = load(images, image + at + j) + left * value
                            sums = sums + right * preceding(earlier, value)
                            store(images, image + at + j, sums)
                            earlier = value
                if start and comb.blur_steps:
                    far = blur.slab_middle(comb, start - comb.slab, rows)
                    near = blur.slab_middle(comb, start, rows)
                    blur.plan_blur(comb, far, near, weights)
                    for _ in range(comb.blur_steps):
                        blur.blur_once(plane, spare, weights, comb.rays, np.intp(0))
                        plane, spare = spare, plane
