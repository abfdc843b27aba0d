"""Our true MAP images, and how far our solver is from them."""

from unittest import mock

import numpy as np
from harness import cases
from lbfgs import EXACT, Objective
from meter import distance

import napari_spect as spect
from napari_spect.recon.problem import Problem
from napari_spect.recon.solver import Solver
from napari_spect.study import tally

TIGHT = 5e-4
NOTE = (
    f"Our true MAP is our solver's at a tolerance of {TIGHT:.2%}, taken on by ten "
    "iterations of L-BFGS-B, which shares only the projector with it."
)


def true_map(scan, lam):
    """The true MAP image, and how far L-BFGS-B moved it from our solver's."""
    s, projector = scan.sensitivity, scan.projector
    x = s * spect.reconstruct(scan, lam, tolerance=TIGHT, progress=False).data
    seen = projector.adjoint(np.ones(scan.counts.shape))
    objective = Objective(projector.forward, projector.adjoint, scan.counts, seen)
    polished = objective.descend(x, cases.beta(lam, scan), style=EXACT, most=10)
    return polished / s, distance(x, polished)


def distances(scan, lam, truth):
    """From the true MAP, after each pass until the solver stops by itself."""
    solver = Solver(Problem.of(scan), spect.Estimate(value=lam))
    return np.array([distance(solver.images[0], truth) for _ in solver.passes(1.0)])


def passes_to(limit, distances):
    """After how many passes the distances stay within the limit."""
    if distances[-1] > limit:
        return np.inf
    return int(np.flatnonzero(np.r_[np.inf, distances] > limit)[-1]) + 1


def sweep_distances(phantom, **options):
    """How far each image of a sweep is from the same draw's tight solution."""
    found = []

    # A sweep keeps no images, so they are caught on their way.
    class Checked(Solver):
        def __init__(self, *args, **kwargs):
            super().__init__(*args, **kwargs)
            self.twin = Solver(*args, **kwargs)

        def passes(self, factor, *args, **kwargs):
            yield from super().passes(factor, *args, **kwargs)
            found.extend(map(distance, self.images, self.twin.solve(factor, TIGHT)))

    with mock.patch.object(tally, "Solver", Checked):
        study = spect.sweep(phantom, progress=False, **options)
    if len(found) != len(study.table) * study.realizations:
        raise RuntimeError(f"Only {len(found)} of the sweep's images were checked.")
    return found
