"""Diagonally scaled L-BFGS-B on the membrane MAP objective, over any projector.

Images are in counts (no sensitivity), pixels are square, and β = 2 λ.
"""

from typing import NamedTuple

import numpy as np
from meter import distance
from scipy import optimize

MLEM_PASSES = 5


class Style(NamedTuple):
    """`floor` bounds the scaling, as a share of the image's typical value.

    Below `least_mean` counts the logarithm goes on as a straight line.
    """

    floor: float
    least_mean: float


# A few stray counts in nearly empty bins upset the line search. Blunting them takes
# the fewest passes to 1 %, while the true MAP needs them as they are.
FAST = Style(floor=1.0, least_mean=0.1)
EXACT = Style(floor=1e-3, least_mean=1e-4)


class Objective:
    """The data of one scan. `passes` counts its forward and back projections."""

    def __init__(self, forward, back, counts, seen):
        self.forward, self.back, self.seen = forward, back, seen.astype(float)
        self.counts, self.passes = counts.astype(np.float32), 0

    def start(self):
        """A few MLEM passes from a uniform image."""
        x = np.full(self.seen.shape, self.counts.sum() / self.seen.sum())
        for _ in range(MLEM_PASSES):
            x *= self._fit(x, EXACT)[1] / np.maximum(self.seen, 1e-20)
        return x

    def descend(self, x, beta, style, most, done=lambda _: False):
        """Iterate from `x` until `done(image)`, or `most` times."""
        floor = style.floor * np.sum(x * x) / x.sum()
        scale = (self.seen / np.maximum(x, floor) + 2 * x.ndim * beta) ** -0.5

        def evaluate(u):
            image = u.reshape(x.shape) * scale
            value, ratios = self._fit(image, style)
            gradient = self.seen - ratios
            for axis in range(x.ndim):
                step = np.diff(image, axis=axis)
                value += beta / 2 * np.sum(step * step)
                gradient -= beta * np.diff(step, axis=axis, prepend=0, append=0)
            return value, (gradient * scale).ravel()

        def watch(u):
            if done(u.reshape(x.shape) * scale):
                raise StopIteration

        # With both bounds finite, the first step is the scaled gradient in full.
        # Pixels that the projector masks out stay at zero.
        result = optimize.minimize(
            evaluate,
            (x / scale).ravel(),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0, 1e12 * (self.seen > 0).ravel()),
            callback=watch,
            options={"maxiter": most, "ftol": 0, "gtol": 0},
        )
        return result.x.reshape(x.shape) * scale

    def reach(self, truth, x, beta, style=FAST):
        """Iterate until within 1 % of `truth`; exactly, if `style` falls short."""

        def done(image):
            return distance(image, truth) < 0.01

        for each in style, EXACT, EXACT:
            if not done(x):
                x = self.descend(x, beta, each, 100, done)
        return x

    def true_map(self, x, beta):
        """Iterate until 20 iterations move the image by less than 0.1 %."""
        for style in FAST, EXACT:
            moved = np.inf
            while moved > 1e-3:
                before, x = x, self.descend(x, beta, style=style, most=20)
                moved = distance(before, x)
        return x

    def _fit(self, x, style):
        """The data's term, and the back projection of counts / mean."""
        self.passes += 1
        g, mean = self.counts, self.forward(x.astype(np.float32)).astype(float)
        safe = np.maximum(mean, style.least_mean)
        value = np.sum(mean - g * (np.log(safe) + mean / safe - 1))
        return value, self.back((g / safe).astype(np.float32))
