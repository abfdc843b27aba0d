"""The MAP solver: minimise Σ (ḡ - g log ḡ) + λ E(f) over f ≥ 0.

It is a stochastic primal-dual method, after Chambolle, Ehrhardt, Richtárik and
Schönlieb (SIAM J. Optim. 28, 2018), with the prior as an explicit gradient. Each bin
keeps its latest ratio g / ḡ, and their back projection is kept up to date. So every
subset of views steps along the slope of all the data, and the iterates converge to
the MAP image where ordered subsets would circle it.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from napari_spect.prior.estimate import Estimate
from napari_spect.recon import planning, steps
from napari_spect.recon.problem import Problem
from napari_spect.recon.stopping import Watch
from napari_spect.recon.ties import FIRM, RIGID, make_penalty, rigid_classes
from napari_spect.support import checks, threads

TOLERANCE = 0.005
MAX_PASSES = 2000
_SPARSE, _LONE = 5, 1.5  # bins for each one with counts, and the counts in that one


class Solver:
    """Solves a stack of problems together, and keeps its state from λ to λ."""

    def __init__(
        self, problem: Problem, estimate: Estimate, subsets: int | None = None
    ) -> None:
        self.problem, self._estimate = problem, estimate
        if subsets is None:
            subsets = planning.default_subsets(problem)
        subsets = checks.count("subsets", subsets, checks.MAX_VIEWS)
        self._subsets = problem.subsets(subsets)
        self._rng = np.random.default_rng(0)  # the subsets' order
        self._x, self._started = problem.uniform(), False
        self._least = problem.level.astype(np.float32) + np.float32(1e-12)
        self._typical_count = _typical(problem.counts) + np.float32(1e-12)
        self._total_count = problem.counts.sum(axis=(1, 2, 3)) + np.float32(1e-12)
        hits = int(np.count_nonzero(problem.counts)) or 1
        self._bins_per_hit = problem.counts.size / hits
        self._ratios = np.ones_like(problem.counts)
        arrays = np.zeros((5, *self._x.shape), np.float32)
        self._slope, self._pull, self._step, self._momentum, self._velocity = arrays

    @property
    def images(self) -> np.ndarray:
        """The current images, in the scan's units."""
        return self.problem.to_images(self._x)

    def passes(
        self, factor: Any, tolerance: float = TOLERANCE, most: int = MAX_PASSES
    ) -> Iterator[float]:
        """Solve for `factor` times λ (one number, or one per image), pass by pass.

        Yields the estimated relative L2 distance from the MAP image, for the image
        that is furthest from its own, and ends once that is below `tolerance`.
        """
        weight = np.broadcast_to(factor, len(self._x)).astype(np.float32)
        return islice(self._stages(weight, tolerance), most)

    def solve(self, factor: Any, tolerance: float = TOLERANCE) -> np.ndarray:
        """Return the MAP images for `factor` times λ."""
        for _ in self.passes(factor, tolerance):
            pass
        return self.images

    def _stages(self, weight: np.ndarray, tolerance: float) -> Iterator[float]:
        if not self._started:
            # A stiff region's mean moves slowly, so it is first found as one unknown.
            firm = rigid_classes(self._estimate, self.problem, FIRM)
            rigid = rigid_classes(self._estimate, self.problem, RIGID)
            self._hold(firm)
            self._first_pass(weight)
            if self._bins_per_hit > _SPARSE and self._typical_count.max() < _LONE:
                self._start_ratios()
            self._started = bool((firm == rigid).all())
            yield 1.0
            if not self._started:
                yield from (1.0 for _ in self._descend(weight, TOLERANCE))
                self._hold(rigid)
                self._renew_slope()
                self._started = True
        yield from self._descend(weight, tolerance)

    def _hold(self, rigid: np.ndarray) -> None:
        """Set the prior up, with these classes of pixels held flat."""
        self._penalty, self._ties = make_penalty(self._estimate, self.problem, rigid)
        seen = self.problem.seen
        # Pixels that few views see get no longer steps than the rest can bear.
        self._seen = self._level(np.maximum(seen, 0.1 * seen.mean() + 1e-12))

    def _first_pass(self, weight: np.ndarray) -> None:
        floor = (1e-3 * self._typical_count)[:, None, None, None]
        for views in self._shuffled():
            counts, mean = self.problem.compare(self._x, views)
            change = self._back_project((mean - counts) / (mean + floor), views)
            args = change, len(self._subsets), self._prior_pull(), weight, self._seen
            self._update(steps.update_pixels_roughly, self._x, *args, self._stiffness())

    def _start_ratios(self) -> None:
        """Lone counts have ratios far above 1, and the image would fade meanwhile."""
        counts, mean = self.problem.compare(self._x, range(self.problem.views))
        typical = _typical(mean)[:, None, None, None]
        np.divide(counts, mean + 0.1 * typical + 1e-20, out=self._ratios)
        self._renew_slope()

    def _renew_slope(self) -> None:
        self._slope = self._back_project(1 - self._ratios, range(self.problem.views))

    def _descend(self, weight: np.ndarray, tolerance: float) -> Iterator[float]:
        x, watch = self._x, Watch(len(self._x))
        self._velocity[:] = 0
        before, distance = np.empty_like(x), np.inf
        while distance >= tolerance:
            np.copyto(before, x)
            pace = self._plan(weight, watch.caution)
            for views in self._shuffled():
                self._visit(views, weight, pace.agility)
            before -= x
            moved = np.sqrt(_dot(before, before) / (_dot(x, x) + self._least**2))
            distance = watch.distance(moved, pace.memory)
            yield distance

    def _visit(self, views: range, weight: np.ndarray, agility: np.ndarray) -> None:
        """Renew one subset's ratios, and take a step."""
        problem, floor = self.problem, 3e-4 * self._typical_count
        fall = problem.projector.project(self._x, views)
        bins = problem.counts, problem.background, self._ratios, views.start, views.step
        steps.update_ratios(fall, *bins, agility, floor, planning.rise(problem))
        data = self._slope, self._back_project(fall, views), len(self._subsets)
        motion = self._x, self._velocity, self._step, self._momentum
        self._update(steps.update_pixels, *motion, *data, self._prior_pull(), weight)

    def _plan(self, weight: np.ndarray, caution: np.ndarray) -> planning.Pace:
        """Set each pixel's step and momentum for one pass."""
        x, stiffness = self._x, self._stiffness()
        level = np.maximum(_typical(x), self._least)
        strength = weight * level * _dot(stiffness, x) / (_dot(self._seen, x) + 1e-30)
        pace = planning.choose_pace(
            self.problem, self._estimate, strength, len(self._subsets), bool(self._ties)
        )
        room = self._level(planning.headroom(x, level, out=self._pull))
        # The MAP image predicts no more counts than were seen. Steps that grew with an
        # image that overshoots this would feed the overshoot.
        excess = _dot(self.problem.seen, x) / self._total_count
        boldness = caution * pace.boldness / np.maximum(excess, 1)
        args = room, self._seen, stiffness, weight, boldness
        self._update(steps.plan_steps, *args, self._step, self._momentum)
        # Where counts are sparse, few bins push back, and each may push harder.
        sparsity = _dot(self.problem.counts, self._ratios) / self._total_count
        agility = caution * pace.agility * np.clip(sparsity, 1, self._bins_per_hit)
        return pace._replace(agility=agility)

    def _back_project(self, projections: np.ndarray, views: range) -> np.ndarray:
        return self._level(self.problem.projector.back_project(projections, views))

    def _prior_pull(self) -> np.ndarray:
        self._penalty.gradient(self._x, self._pull)
        return self._level(self._pull)

    def _stiffness(self) -> np.ndarray:
        return self._level(self._penalty.stiffness(self._x))

    def _level(self, stack: np.ndarray) -> np.ndarray:
        if self._ties is not None:
            self._ties.level(stack)
        return stack

    def _shuffled(self) -> list[range]:
        return [self._subsets[k] for k in self._rng.permutation(len(self._subsets))]

    def _update(self, kernel: Any, *args: Any) -> None:
        flat = [
            a.reshape(len(a), -1) if getattr(a, "ndim", 0) == 4 else a for a in args
        ]
        threads.split(kernel, self._x[0].size, *flat, work=self._x.size)


def _dot(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """One inner product per image."""
    return np.einsum("...zyx,...zyx->...", a, b)


def _typical(stack: np.ndarray) -> np.ndarray:
    """The mean value weighted by itself, which ignores any amount of empty space."""
    return _dot(stack, stack) / (stack.sum(axis=(1, 2, 3)) + np.float32(1e-20))
