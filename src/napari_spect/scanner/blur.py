"""Collimator blur, and the step from a comb's rays to the detector's bins.

Variances add. A sweep therefore blurs all that it has gathered a little more at each
slab, and what is still owed at the last slab is applied on the way to the bins.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from napari_spect.support import checks
from napari_spect.support.simd import WIDTH, exp2, load, maximum, splat, store, total
from napari_spect.support.threads import helper, kernel

_REACH = 4.0  # Gaussians are cut off at so many sigmas
_LANES = np.arange(WIDTH, dtype=np.float32)


class Detector(NamedTuple):
    """For each comb and ray, the weights that lead from the last slab to the bins."""

    first_bin: np.ndarray  # (comb, ray), counted from one band's width before bin 0
    band: np.ndarray  # (comb, ray, tap)
    axial: np.ndarray  # (comb, slices away, ray)


def make_detector(combs: np.ndarray, shape: tuple[int, ...], bins: int) -> Detector:
    """Tabulate the last blur and the overlap of each ray with the bins."""
    rows = np.where(combs["transposed"], shape[-1], shape[-2])
    near = combs["sigma"] + (rows - combs["slab"]) * combs["sigma_row"]
    near += np.maximum(combs["rays"] * combs["sigma_ray"], 0)
    sigma = np.clip(near, 0, combs["sigma_max"])
    across = np.sqrt(sigma**2 + np.maximum(-combs["surplus"], 0)) / combs["ray_mm"]
    step = abs(combs["bin_step"])
    reach = math.ceil(_REACH * np.max(across * step))
    taps = math.ceil((2 * reach + math.ceil(step.max()) + 1) / WIDTH) * WIDTH
    slices = math.ceil(_REACH * np.max(sigma / combs["slice_mm"]))
    n, rays = len(combs), combs["rays"].max()
    checks.size("The table of this camera's blur", (n, rays, taps + slices))
    detector = Detector(
        np.zeros((n, rays), np.int32),
        np.zeros((n, rays, taps), np.float32),
        np.zeros((n, slices + 1, rays), np.float32),
    )
    _tabulate(combs, rows, bins, reach, *detector)
    return detector


@helper
def slab_middle(comb: Any, start: int, rows: int) -> float:
    """The step halfway through the slab that begins at step `start`."""
    return (start + min(start + comb.slab, rows) - 1) / 2


@helper
def _half_gaussian(variance: float, out: np.ndarray) -> int:
    """Sample a unit-sum Gaussian from its centre outwards, and return its reach."""
    reach = min(math.ceil(_REACH * math.sqrt(variance)), len(out) - 1)
    ratio = math.exp(-0.5 / variance)
    value, factor, area = 1.0, ratio, -1.0
    for k in range(reach + 1):
        out[k] = value
        area += 2 * value
        value *= factor
        factor *= ratio * ratio
    for k in range(reach + 1):
        out[k] *= 1 / area
    return reach


@kernel
def _tabulate(
    combs: np.ndarray,
    rows: np.ndarray,
    bins: int,
    widest: int,
    first_bin: np.ndarray,
    band: np.ndarray,
    axial: np.ndarray,
) -> None:
    taps = band.shape[2]
    across, along = np.empty(widest + 2), np.empty(axial.shape[1])
    for c in range(len(combs)):
        comb = combs[c]
        last = slab_middle(comb, (rows[c] - 1) // comb.slab * comb.slab, rows[c])
        width = abs(comb.bin_step)
        for j in range(comb.rays):
            sigma = comb.sigma + j * comb.sigma_ray + last * comb.sigma_row
            variance = min(max(sigma, 0.0), comb.sigma_max) ** 2
            for k in range(_half_gaussian(variance / comb.slice_mm**2, along) + 1):
                axial[c, k, j] = along[k]
            variance = max(variance - comb.surplus, 0.0) * (width / comb.ray_mm) ** 2
            if 0 < variance < 1 / 3:  # what is left of a wider blur, so keep it whole
                reach, across[0], across[1] = 1, 1 - variance, variance / 2
            else:
                reach = _half_gaussian(variance, across)
            # A ray is a strip, shared among the bins that it overlaps.
            left = comb.bin + j * comb.bin_step - width / 2 + 0.5
            first = math.floor(left)
            first_bin[c, j] = min(max(first - reach + taps, 0), bins + taps)
            for i in range(math.ceil(left + width) - first):
                share = (
                    min(left + width, first + i + 1) - max(left, first + i)
                ) / width
                for k in range(min(2 * reach + 1, taps - i)):
                    band[c, j, i + k] += share * across[abs(k - reach)]


@helper
def plan_blur(comb: Any, far: float, near: float, weights: np.ndarray) -> None:
    """Weigh one of the three-point blurs that lead from step `far` to step `near`.

    Row 0 of `weights` is what a ray gives each neighbour, row 1 each next slice.
    """
    pitch = weights.shape[1]
    across = 0.5 / (comb.blur_steps * comb.ray_mm**2)
    along, per_slice = 0.5 / comb.blur_steps, 1 / comb.slice_mm**2
    for j in range(0, comb.rays, WIDTH):
        sigma = (load(_LANES, 0) + j) * comb.sigma_ray + comb.sigma
        wide = _variance(sigma + far * comb.sigma_row, comb.sigma_max)
        narrow = _variance(sigma + near * comb.sigma_row, comb.sigma_max)
        gain = maximum(wide, comb.surplus) - maximum(narrow, comb.surplus)
        store(weights, WIDTH + j, gain * across)
        if per_slice:
            gain = _sampled(wide * per_slice) - _sampled(narrow * per_slice)
            store(weights, pitch + WIDTH + j, maximum(gain, 0.0) * along)


@helper
def _sampled(variance: Any) -> Any:
    """The variance of a Gaussian's whole-pixel samples: less, if it is narrow."""
    beyond = maximum(variance - 0.64, 0.0)
    one = exp2(-0.5 * math.log2(math.e) / maximum(variance - beyond, 0.08))
    two = one * one * one * one
    three = two * two * one
    return beyond + (one + 4 * two + 9 * three) / (0.5 + one + two + three)


@helper
def _variance(sigma: Any, most: float) -> Any:
    clipped = maximum(most - maximum(most - sigma, 0.0), 0.0)
    return clipped * clipped


@helper
def blur_once(
    source: np.ndarray, target: np.ndarray, weights: np.ndarray, rays: int, shift: int
) -> None:
    """One three-point blur of a plane of rays, whose border is zero.

    With `shift` 1 each ray gives by its own weight; with 0, the adjoint, it takes.
    """
    slices, pitch = source.shape
    for z in range(1, slices - 1):
        for j in range(WIDTH, WIDTH + rays, WIDTH):
            at = z * pitch + j
            here = load(source, at)
            along = load(source, at - pitch) + load(source, at + pitch) - 2 * here
            here = here - 2 * load(weights, j) * here + load(weights, pitch + j) * along
            here = here + load(weights, j - shift) * load(source, at - 1)
            store(target, at, here + load(weights, j + shift) * load(source, at + 1))


@helper
def blur_slices(
    source: np.ndarray, z: int, axial: np.ndarray, rays: int, out: np.ndarray, to: int
) -> None:
    """Blur a plane of rays along z, and write row `z` of the result at ``out[to]``."""
    slices, pitch = source.shape
    reach = len(axial) - 1
    for j in range(0, rays, WIDTH):
        value = splat(0)
        for k in range(max(z - reach, 1), min(z + reach + 1, slices - 1)):
            weight = load(axial, abs(k - z) * axial.shape[1] + j)
            value = value + weight * load(source, k * pitch + WIDTH + j)
        store(out, to + j, value)


@helper
def rays_to_bins(
    values: np.ndarray, first: np.ndarray, band: np.ndarray, rays: int, line: np.ndarray
) -> None:
    """Add each ray to a padded line of bins."""
    taps, stride = band.shape[1], rays // WIDTH
    # Neighbouring rays write to overlapping bins, which stalls the CPU: take turns.
    for turn in range(stride):
        for n in range(WIDTH):
            j = turn + n * stride
            value, at = splat(values[j]), first[j]
            for k in range(0, taps, WIDTH):
                weight = load(band, j * taps + k)
                store(line, at + k, load(line, at + k) + weight * value)


@helper
def bins_to_rays(
    line: np.ndarray, first: np.ndarray, band: np.ndarray, rays: int, values: np.ndarray
) -> None:
    """The adjoint of `rays_to_bins`, into a row with a border."""
    taps = band.shape[1]
    for j in range(rays):
        value = splat(0)
        for k in range(0, taps, WIDTH):
            value = value + load(band, j * taps + k) * load(line, first[j] + k)
        values[WIDTH + j] = total(value)
