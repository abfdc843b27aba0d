"""Draw images from the membrane prior, eq. 2."""

import math
from typing import Any

import numpy as np

from napari_spect.support import checks
from napari_spect.support.progress import Progress, reporter
from napari_spect.support.threads import kernel


def sample_prior(
    shape: tuple[int, ...],
    lam: Any,
    *,
    levels: int = 32,
    sweeps: int = 500,
    rng: Any = None,
    progress: Progress = True,
) -> np.ndarray:
    """Draw an image of whole grey levels with probability ∝ exp(-λ E).

    A Gibbs sampler starts at mid-grey and redraws each pixel in turn, given its
    neighbours.

    Parameters
    ----------
    shape : (y, x) or (z, y, x)
    lam : float or Estimate
    levels : int
        Values run from 0 to ``levels - 1``. All pixels are object, also those at 0:
        estimate with ``mask=np.ones(shape, bool)``.
    sweeps : int
        Visits to each pixel.
    rng : int or numpy.random.Generator, optional
    progress : bool or function of the fraction done

    Examples
    --------
    >>> sample_prior((64, 64), 0.05, rng=0).shape
    (64, 64)
    """
    if np.shape(shape) not in ((2,), (3,)):
        raise ValueError(f"shape is {shape}. Give (y, x) or (z, y, x).")
    shape = tuple(checks.count("shape", n, checks.MAX_VOXELS) for n in shape)
    checks.size("The sample", shape)
    lam = checks.non_negative("λ", getattr(lam, "value", lam))
    levels = checks.count("levels", levels, 1024, least=2)
    sweeps = checks.count("sweeps", sweeps, 10**7)
    rng = np.random.default_rng(rng)

    image = np.full((1, *shape)[-3:], levels // 2, np.int32)
    table = _conditionals(lam, levels, sum(min(n - 1, 2) for n in shape))
    at_once = math.ceil(2**17 / image.size)
    with reporter(progress, "Sampling") as report:
        for done in range(0, sweeps, at_once):
            _sweep(
                image, table, rng.random((min(at_once, sweeps - done), *image.shape))
            )
            report(done / sweeps)
    return image.reshape(shape)


def _conditionals(lam: float, levels: int, most: int) -> np.ndarray:
    """A pixel's distribution function, by its neighbours' number and their sum."""
    table = np.ones((most + 1, most * (levels - 1) + 1, levels), np.float32)
    level, sums = np.arange(levels), np.arange(table.shape[1])[:, None]
    for n in range(most + 1):
        energy = n * level**2 - 2 * level * sums
        odds = np.exp(-lam * (energy - energy.min(axis=1, keepdims=True))).cumsum(
            axis=1
        )
        table[n] = odds / odds[:, -1:]
    return table


@kernel
def _sweep(f: np.ndarray, table: np.ndarray, chances: np.ndarray) -> None:
    nz, ny, nx = f.shape
    for chance in chances:
        for z in range(nz):
            for y in range(ny):
                for colour in range(2):  # pixels of one colour need not wait in line
                    for x in range(colour, nx, 2):
                        n = around = 0
                        for step in -1, 1:
                            if 0 <= z + step < nz:
                                n, around = n + 1, around + f[z + step, y, x]
                            if 0 <= y + step < ny:
                                n, around = n + 1, around + f[z, y + step, x]
                            if 0 <= x + step < nx:
                                n, around = n + 1, around + f[z, y, x + step]
                        level, drawn = 0, np.float32(chance[z, y, x])
                        for k in range(table.shape[2]):
                            level += table[n, around, k] < drawn
                        f[z, y, x] = level
