"""The forward and back projection kernels: one sweep through the image per comb.

A `plane` holds one row of rays per lane. Under blur along z, each image's rows have
`gap` empty ones on either side, and each slab is first gathered in a plane of its own.
"""

from typing import Any

import numpy as np

from napari_spect.scanner import blur, detector, rows
from napari_spect.scanner.rows import CROSSING
from napari_spect.support.simd import WIDTH, load, splat, store
from napari_spect.support.threads import helper, kernel


@kernel
def transmissions(
    mu: np.ndarray, combs: np.ndarray, picks: np.ndarray, out: np.ndarray
) -> None:
    """Find log2 of each ray's transmission through the whole image."""
    steps, slices, pitch = mu.shape
    crossings = np.empty(steps, CROSSING)
    for c in picks:
        rows.cross(combs[c], pitch, crossings)
        for step in range(steps):
            at = crossings[step]
            left, right = splat(-at.mu_left), splat(-at.mu_right)
            for z in range(slices):
                i, ray = rows.index(at, mu, z), (c * slices + z) * out.shape[2]
                for j in range(at.first, at.last, WIDTH):
                    rows.transmit(mu, i + j, left, right, out, ray + j)


@helper
def _workspace(images: np.ndarray, band: np.ndarray, shape: Any, gap: int) -> Any:
    n, _, slices, bins = shape
    _, rays, taps = band.shape
    pitch = rays + 2 * WIDTH
    planes = np.empty((2, n * (slices + gap) + 2 * gap, pitch), np.float32)
    # Row 0 weighs the blur across the rays, and the rest the blur along z.
    weights = np.empty((gap + 2, pitch), np.float32)
    log2 = np.empty((n * slices, rays), np.float32)
    line = np.empty((1, (bins // WIDTH + 1) * WIDTH + 2 * taps), np.float32)
    crossings = np.empty(len(images), CROSSING)
    return (
        planes[0],
        planes[int(gap > 0)],
        weights[0],
        weights[1:],
        log2,
        line[0],
        crossings,
    )


@helper
def _clear(array: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop, WIDTH):
        store(array, i, 0)


@helper
def _row(b: int, z: int, slices: int, gap: int) -> int:
    return gap + b * (slices + gap) + z


@helper
def _span(crossings: np.ndarray, start: int, stop: int) -> Any:
    a, b = crossings[start], crossings[stop - 1]
    return min(a.first, b.first), max(a.last, b.last)


@kernel
def forward(
    images: np.ndarray,
    mu: np.ndarray,
    combs: np.ndarray,
    picks: np.ndarray,
    slots: np.ndarray,
    first_bin: np.ndarray,
    band: np.ndarray,
    gap: int,
    through: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the projection along comb ``picks[p]`` to ``out[:, slots[p]]``."""
    n, _, slices, bins = out.shape
    plane, slab, weights, bells, log2, line, crossings = _workspace(
        images, band, out.shape, gap
    )
    pitch, taps, zero = plane.shape[1], band.shape[2], np.intp(0)
    _clear(slab, zero, slab.size)
    for p in range(len(picks)):
        c = picks[p]
        comb = combs[c]
        rows.cross(comb, images.shape[2], crossings)
        _clear(plane, zero, plane.size)
        _clear(weights, zero, pitch)
        size = through.size // len(combs)
        for b in range(n):
            for i in range(0, size, WIDTH):
                store(log2, b * size + i, load(through, c * size + i))
        for start in range(0, comb.rows, comb.slab):
            stop = min(start + comb.slab, comb.rows)
            first, last = _span(crossings, start, stop)
            blurs = comb.blur_steps if start else 0
            if blurs:
                blur.plan_across(comb, start, weights)
            reach = blur.plan_along(comb, start, first, last, bells) if gap else 0
            for b in range(n):
                for z in range(slices):
                    row, lane = _row(b, z, slices, gap) * pitch, b * slices + z
                    for _ in range(blurs):
                        blur.blur_across(plane, row, weights, comb.rays, zero > 0)
                    if gap:
                        _clear(slab, row + WIDTH + first, row + WIDTH + last)
                    for step in range(start, stop):
                        rows.gather(
                            crossings[step],
                            images,
                            lane,
                            mu,
                            z,
                            log2,
                            slab,
                            row + WIDTH,
                        )
                for z in range(0, slices if gap else 0, blur.Z_BLOCK):
                    row = _row(b, z, slices, gap) * pitch
                    blur.blur_along(slab, plane, row, bells, reach, first, last)
        for b in range(n):
            for z in range(slices):
                _clear(line, zero, line.size)
                values, sums = plane[_row(b, z, slices, gap)], out[b, slots[p], z]
                detector.rays_to_bins(values, first_bin[c], band[c], comb.rays, line)
                for i in range(bins):
                    sums[i] += line[np.uintp(taps + i)]


@kernel
def backward(
    projections: np.ndarray,
    mu: np.ndarray,
    combs: np.ndarray,
    picks: np.ndarray,
    slots: np.ndarray,
    first_bin: np.ndarray,
    band: np.ndarray,
    gap: int,
    images: np.ndarray,
) -> None:
    """The adjoint of `forward`: each of its steps transposed, in reverse order."""
    n, _, slices, bins = projections.shape
    plane, slab, weights, bells, log2, line, crossings = _workspace(
        images, band, projections.shape, gap
    )
    pitch, taps, zero = plane.shape[1], band.shape[2], np.intp(0)
    _clear(slab, zero, slab.size)
    _clear(line, zero, line.size)
    for p in range(len(picks)):
        c = picks[p]
        comb = combs[c]
        rows.cross(comb, images.shape[2], crossings)
        _clear(plane, zero, plane.size)
        _clear(weights, zero, pitch)
        _clear(log2, zero, log2.size if mu.size else zero)
        for b in range(n):
            for z in range(slices):
                values, given = (
                    plane[_row(b, z, slices, gap)],
                    projections[b, slots[p], z],
                )
                for i in range(bins):
                    line[np.uintp(taps + i)] = given[i]
                detector.bins_to_rays(line, first_bin[c], band[c], comb.rays, values)
        for start in range((comb.rows - 1) // comb.slab * comb.slab, -1, -comb.slab):
            stop = min(start + comb.slab, comb.rows)
            first, last = _span(crossings, start, stop)
            blurs = comb.blur_steps if start else 0
            if blurs:
                blur.plan_across(comb, start, weights)
            reach = blur.plan_along(comb, start, first, last, bells) if gap else 0
            for b in range(n):
                for z in range(0, slices if gap else 0, blur.Z_BLOCK):
                    row = _row(b, z, slices, gap) * pitch
                    for at in range(row, row + blur.Z_BLOCK * pitch, pitch):
                        _clear(slab, at + WIDTH + first, at + WIDTH + last)
                    blur.blur_along(plane, slab, row, bells, reach, first, last)
                for z in range(slices):
                    row, lane = _row(b, z, slices, gap) * pitch, b * slices + z
                    for step in range(stop - 1, start - 1, -1):
                        rows.spread(
                            crossings[step],
                            images,
                            lane,
                            mu,
                            z,
                            log2,
                            slab,
                            row + WIDTH,
                        )
                    for _ in range(blurs):
                        blur.blur_across(plane, row, weights, comb.rays, zero == 0)
