"""The last step of a sweep: from a comb's rays to the detector's bins.

It applies the blur that the last slab is still owed, and shares each ray among the
bins that it overlaps.
"""

import math
from typing import NamedTuple

import numpy as np

from napari_spect.scanner.blur import slab_middle
from napari_spect.support import checks
from napari_spect.support.simd import WIDTH, load, store, total
from napari_spect.support.threads import helper, kernel

_REACH = 4.0  # Gaussians are cut off at so many sigmas


class Detector(NamedTuple):
    """For each comb and ray, a band of weights on neighbouring bins."""

    first_bin: np.ndarray  # (comb, ray), counted from one band's width before bin 0
    band: np.ndarray  # (comb, ray, tap)


def make_detector(combs: np.ndarray, bins: int) -> Detector:
    """Tabulate the bands."""
    near = combs["sigma"] + (combs["rows"] - combs["slab"]) * combs["sigma_row"]
    near += np.maximum(combs["rays"] * combs["sigma_ray"], 0)
    sigma = np.clip(near, 0, combs["sigma_max"])
    across = np.sqrt(sigma**2 + np.maximum(-combs["surplus"], 0)) / combs["ray_mm"]
    step = abs(combs["bin_step"])
    reach = math.ceil(_REACH * np.max(across * step))
    taps = math.ceil((2 * reach + math.ceil(step.max()) + 1) / WIDTH) * WIDTH
    shape = len(combs), combs["rays"].max(), taps
    checks.size("The table of this camera's blur", shape)
    detector = Detector(np.zeros(shape[:2], np.int32), np.zeros(shape, np.float32))
    _tabulate(combs, bins, np.empty(reach + 2), *detector)
    return detector


@helper
def _half_gaussian(variance: float, out: np.ndarray) -> int:
    """Write a unit-sum Gaussian from its centre outwards, and return its reach."""
    if variance < 1 / 3:  # sampled, so narrow a bell would lose variance
        out[0], out[1] = 1 - variance, variance / 2
        return int(variance > 0)
    reach = min(math.ceil(_REACH * math.sqrt(variance)), len(out) - 2)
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
    bins: int,
    bell: np.ndarray,
    first_bin: np.ndarray,
    band: np.ndarray,
) -> None:
    taps = band.shape[2]
    for c in range(len(combs)):
        comb = combs[c]
        last = slab_middle(comb, (comb.rows - 1) // comb.slab * comb.slab)
        width = abs(comb.bin_step)
        for j in range(comb.rays):
            sigma = comb.sigma + j * comb.sigma_ray + last * comb.sigma_row
            variance = min(max(sigma, 0.0), comb.sigma_max) ** 2 - comb.surplus
            reach = _half_gaussian(
                max(variance, 0.0) * (width / comb.ray_mm) ** 2, bell
            )
            left = comb.bin + j * comb.bin_step - width / 2 + 0.5
            first = math.floor(left)
            first_bin[c, j] = min(max(first - reach + taps, 0), bins + taps)
            for i in range(math.ceil(left + width) - first):
                overlap = min(left + width, first + i + 1) - max(left, first + i)
                for k in range(min(2 * reach + 1, taps - i)):
                    band[c, j, i + k] += overlap / width * bell[abs(k - reach)]


@helper
def rays_to_bins(
    values: np.ndarray, first: np.ndarray, band: np.ndarray, rays: int, line: np.ndarray
) -> None:
    """Add a row of rays, which has a border, to a padded line of bins."""
    taps, stride = band.shape[1], rays // WIDTH
    # Neighbouring rays write to overlapping bins, which stalls the CPU: take turns.
    for k in range(0, taps, WIDTH):
        for turn in range(stride):
            for n in range(WIDTH):
                j = np.uintp(turn + n * stride)
                at, value = first[j] + k, values[j + np.uintp(WIDTH)]
                weights = load(band, (turn + n * stride) * taps + k)
                store(line, at, load(line, at) + weights * value)


@helper
def bins_to_rays(
    line: np.ndarray, first: np.ndarray, band: np.ndarray, rays: int, values: np.ndarray
) -> None:
    """The adjoint of `rays_to_bins`."""
    taps = band.shape[1]
    for j in range(rays):
        value = load(band, j * taps) * load(line, first[j])
        for k in range(WIDTH, taps, WIDTH):
            value = value + load(band, j * taps + k) * load(line, first[j] + k)
        values[WIDTH + j] = total(value)
