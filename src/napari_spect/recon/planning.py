"""Step lengths for the solver, renewed before each pass.

The constants were chosen by counting passes on phantoms of 32 to 128 pixels across,
in 2-D and 3-D. They change how soon the solver arrives, never where.
"""

from typing import NamedTuple

import numpy as np

from napari_spect.prior.estimate import Estimate
from napari_spect.prior.model import get_prior
from napari_spect.recon.problem import Problem
from napari_spect.recon.steps import find_headroom
from napari_spect.support import threads


class Pace(NamedTuple):
    """One number of each kind for each image of a stack."""

    boldness: np.ndarray  # the pixels' step, in units of MLEM's
    agility: np.ndarray  # how closely the bins' ratios follow
    memory: np.ndarray  # for how many passes the slowest errors last


def default_subsets(problem: Problem) -> int:
    """About four views in each, but enough subsets to make headway.

    A volume gets fewer, as each step takes all its voxels through the memory.
    """
    views, most = problem.views, 16 if problem.projector.volume[0] > 1 else 32
    return max(min(views // 4, most), min(views // 2, 16), 8)


def choose_pace(
    problem: Problem, estimate: Estimate, strength: np.ndarray, subsets: int, tied: bool
) -> Pace:
    """Balance the two steps, given the prior's curvature relative to the data's."""
    # Higher derivatives are stiff only at the finest scale, and boundaries are slack.
    weakest = strength / 16 ** (get_prior(estimate.prior).order - 1)
    regional = tied or estimate.regions is not None
    if regional:
        weakest = np.full_like(strength, 0.1)
    # Between few views lie gaps, which only the prior fills.
    gaps = max(max(problem.grid.shape[-2:]) / (4 * problem.views), 1)
    # The weaker the prior, the less curved is the objective at fine detail, and the
    # further must pixels step. To stay stable the ratios then follow more slowly.
    boldness = np.clip(2.1 * gaps / subsets**0.25 / np.cbrt(weakest + 1e-20), 1, 100)
    agility = (1 + 0.35 / boldness) / boldness * min(subsets / 4, 1)
    # Rare counts far out in a blur's tails are the last to be explained.
    tails = 1.4 if problem.projector.volume[0] > 1 else 1
    blurred = problem.projector.camera.blur
    lingering = np.clip(tails * boldness, 1.3, 3.5 * tails) if blurred else 0.7
    if regional:
        lingering = 1.5
    memory = np.maximum(lingering * boldness, 3 * np.sqrt(strength) / subsets)
    return Pace(*np.array([boldness, agility, memory * np.sqrt(gaps)], np.float32))


def rise(problem: Problem) -> float:
    """How fast a bin's ratio may grow. In a blur's tails, high ones are no mistake."""
    return 10.0 if problem.projector.camera.blur else 0.33


def headroom(x: np.ndarray, level: np.ndarray, out: np.ndarray) -> np.ndarray:
    """What each pixel's step is proportional to.

    That is its value, as in MLEM, and a share of its brightest neighbour's in the
    slice, so that pixels at zero can rise again.
    """
    slices = x.reshape(-1, *x.shape[2:])
    args = slices, np.repeat(0.001 * level, x.shape[1]), out.reshape(slices.shape)
    threads.split(find_headroom, len(slices), *args, work=x.size)
    return out
