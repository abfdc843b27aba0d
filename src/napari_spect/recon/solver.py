"""The MAP solver: minimise Σ (ḡ - g log ḡ) + λ E(f) over f ≥ 0.

It is a stochastic primal-dual method, after Chambolle, Ehrhardt, Richtárik and
Schönlieb (SIAM J. Optim. 28, 2018), with the prior as an explicit gradient. Each bin
keeps its latest ratio g / ḡ, and their back projection is kept up to date. So every
subset of views steps along the slope of all the data, and the iterates converge to
the MAP image where ordered subsets would circle it.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from napari_spect.prior.estimate import Estimate
from napari_spect.recon import steps
from napari_spect.recon.problem import Problem
from napari_spect.recon.ties import make_penalty
from napari_spect.support import checks, threads

TOLERANCE = 0.005
MAX_PASSES = 2000
_VIEWS_PER_SUBSET = 4
_MOST_SUBSETS = 32


class Solver:
    """Solves a stack of problems together, and keeps its state from λ to λ."""

    def __init__(
        self, problem: Problem, estimate: Estimate, subsets: int | None = None
    ) -> None:
        self.problem = problem
        self._penalty, self._ties = make_penalty(estimate, problem)
        if subsets is None:
            subsets = min(max(problem.views // _VIEWS_PER_SUBSET, 1), _MOST_SUBSETS)
        self._subsets = problem.subsets(
            checks.count("subsets", subsets, checks.MAX_VIEWS)
        )
        self._rng = np.random.default_rng(0)  # the subsets' order
        self._x = problem.uniform()
        self._ahead, self._slope = self._x, np.zeros_like(self._x)
        self._pull, self._step, self._momentum = np.empty((3, *self._x.shape), "f4")
        self._ratios = np.ones_like(problem.counts)
        # Pixels that few views see get no longer steps than the rest can bear.
        self._seen = np.maximum(problem.seen, 0.1 * problem.seen.mean() + 1e-20)
        self._level(self._seen)
        self._typical_count = _typical(problem.counts)

    @property
    def images(self) -> np.ndarray:
        """The current images, in the scan's units."""
        return self.problem.to_images(self._x)

    def passes(
        self,
        factor: float | np.ndarray,
        tolerance: float = TOLERANCE,
        most: int = MAX_PASSES,
    ) -> Iterator[float]:
        """Solve for `factor` times λ, one pass at a time, until within `tolerance`.

        Yields an estimate of the relative L2 distance from the MAP image, for the
        image that is furthest from its own.
        """
        weight = np.broadcast_to(factor, len(self._x)).astype(np.float32)
        if self._ahead is self._x:
            self._first_pass(weight)
            most -= 1
            yield 1.0
        before = np.empty_like(self._x)
        changes: list[np.ndarray] = []
        caution = np.ones(len(self._x), np.float32)
        for _ in range(most):
            np.copyto(before, self._x)
            memory = self._pass(weight, caution)
            before -= self._x
            changes.append(np.sqrt(_dot(before, before) / _dot(self._x, self._x)))
            if len(changes) > 4:
                # Steps are longer than is provably safe. Shorten them if that shows.
                rising = changes[-1] > 1.3 * np.max(changes[-5:-2], axis=0)
                caution[rising] = np.maximum(0.7 * caution[rising], 0.05)
            distance = float(np.max(_distance(changes, memory / caution)))
            yield distance
            if distance < tolerance:
                return

    def solve(
        self, factor: float | np.ndarray, tolerance: float = TOLERANCE
    ) -> np.ndarray:
        """Return the MAP images for `factor` times λ."""
        for _ in self.passes(factor, tolerance):
            pass
        return self.images

    def _first_pass(self, weight: np.ndarray) -> None:
        problem, x = self.problem, self._x
        floor = (1e-3 * self._typical_count)[:, None, None, None]
        for views in self._shuffled():
            counts, mean = problem.compare(x, views)
            change = self._gradients((mean - counts) / (mean + floor), views)
            args = change, len(self._subsets), self._pull, weight, self._seen.ravel()
            self._update(steps.update_pixels_roughly, *args, self._stiffness())
        self._ahead = x.copy()

    def _pass(self, weight: np.ndarray, caution: np.ndarray) -> np.ndarray:
        """Visit each subset once. Return how many passes the slowest error lasts."""
        problem, x, n = self.problem, self._x, len(self._subsets)
        stiffness, level = self._stiffness(), _typical(x)
        # The weaker the prior, the less curved is the objective at fine detail, and
        # the further must pixels step. The ratios then follow more slowly.
        strength = weight * level * _dot(stiffness, x) / _dot(self._seen, x)
        boldness = np.clip(4 / np.sqrt(n * strength + 1e-30), 1, 100).astype("f4")
        agility = caution * (1 + 0.6 / boldness) / boldness
        plan = weight, caution * boldness, 0.1 * level, self._step, self._momentum
        self._update(steps.plan_steps, self._seen.ravel(), stiffness, *plan)
        data = problem.counts, problem.background, self._ratios
        floor = 0.003 * self._typical_count
        for views in self._shuffled():
            fall = problem.projector.project(self._ahead, views)
            steps.update_ratios(fall, *data, views.start, views.step, agility, floor)
            change = self._gradients(fall, views)
            args = self._ahead, self._slope, change, n, self._pull, weight
            self._update(steps.update_pixels, *args, self._step, self._momentum)
        self.dbg = boldness, strength, caution
        return np.maximum(0.5 * boldness, 3 * np.sqrt(strength) / n)

    def _gradients(self, projections: np.ndarray, views: range) -> np.ndarray:
        """Return a back projection, and put the prior's gradient in `_pull`."""
        change = self.problem.projector.back_project(projections, views)
        self._penalty.gradient(self._ahead, self._pull)
        self._level(change)
        self._level(self._pull)
        return change

    def _stiffness(self) -> np.ndarray:
        stiffness = self._penalty.stiffness(self._x)
        self._level(stiffness)
        return stiffness

    def _level(self, stack: np.ndarray) -> None:
        if self._ties is not None:
            self._ties.level(stack)

    def _shuffled(self) -> list[range]:
        return [self._subsets[k] for k in self._rng.permutation(len(self._subsets))]

    def _update(self, kernel: Any, *args: Any) -> None:
        flat = [
            a.reshape(len(a), -1) if getattr(a, "ndim", 0) == 4 else a
            for a in (self._x, *args)
        ]
        threads.split(kernel, self._x[0].size, *flat, work=self._x.size)


def _distance(changes: list[np.ndarray], memory: np.ndarray) -> np.ndarray:
    """Sum the changes still to come, as a geometric series."""
    if len(changes) < 2:
        return np.minimum(10 * changes[-1] * np.maximum(memory, 1), 1)
    back = min(len(changes) - 1, max(2, len(changes) // 4))
    rate = (changes[-1] / (changes[-1 - back] + 1e-30)) ** (1 / back)
    to_come = np.clip(rate / np.maximum(1 - rate, 1e-3), 1, 5 * len(changes))
    return changes[-1] * np.maximum(to_come, memory)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """One inner product per image, never quite zero."""
    return np.einsum("...zyx,...zyx->...", a, b) + np.float32(1e-30)


def _typical(stack: np.ndarray) -> np.ndarray:
    """The mean value weighted by itself, which ignores any amount of empty space."""
    return _dot(stack, stack) / (stack.sum(axis=(1, 2, 3)) + np.float32(1e-20))
