"""A MAP image that is shown as it converges, and that follows the λ slider."""

import math
from collections.abc import Callable
from typing import Any

import napari_spect as spect
from napari_spect.plugin.call import Call
from napari_spect.plugin.job import Job
from napari_spect.plugin.layer_data import PYTHON
from napari_spect.plugin.show import redraw, show
from napari_spect.plugin.widgets.runner import Task


class LiveImage:
    """One scan, one λ and one layer. Set `factor` on λ at any time.

    Attributes
    ----------
    result, rmse, reached
        The image on view, its RMSE if `truth` is known, and the factor it is for.
    """

    def __init__(
        self,
        viewer: Any,
        scan: Call,
        lam: Call | float,
        truth: Call | None,
        on_view: Callable[["LiveImage"], None],
    ) -> None:
        self.scan, self._lam, self._truth = scan, lam, truth
        self._viewer, self._on_view = viewer, on_view
        self.factor = self.reached = 1.0
        self.layer: Any = None
        self.result: Any = None
        self.rmse: float | None = None
        self._explorer: Any = None
        self._name = ""
        self._finished: Any = None  # the last state that a task ended in

    @property
    def settled(self) -> bool:
        """Whether the first solve has ended."""
        return self._finished is not None

    @property
    def lam(self) -> Call | float:
        """The λ of the image on view."""
        if not isinstance(self._lam, Call):
            return self._lam * self.reached
        if self.reached == 1:
            return self._lam
        return Call(".times", self._lam, self.reached)

    def call(self) -> Call:
        """Return the call that gives the image on view."""
        call = Call("reconstruct", self.scan, self.lam).named("result")
        call.result = self.result
        return call

    def task(self, then: Callable[[], None]) -> Task:
        """Return the task that solves until the image has caught up with `factor`."""

        def done(_: list[Any]) -> None:
            self._finished = self.result, self.rmse, self.reached
            self.layer.metadata[PYTHON] = self.record().python()
            then()

        calls = self.record().calls
        return Task(
            calls, done, work=self._solve, preview=self._draw, abandon=self._drop
        )

    def record(self) -> Task:
        """Return the task whose Python gives the image on view."""
        return Task.of_image(self.call(), self._truth)

    def _solve(self, job: Job) -> None:
        from napari_spect.recon.solver import TOLERANCE

        if self._explorer is None:
            lam = self._lam
            lam = lam.run(job.progress) if isinstance(lam, Call) else lam
            self._explorer = spect.Explorer(self.scan.run(job.progress), lam)
        factor = None
        while factor != self.factor:
            factor = self.factor
            for result in self._explorer.at(factor):
                rmse = self._truth and spect.rmse(result, self._truth.result)
                job.previews.append((result, rmse, factor))
                distance = max(result.history[-1], TOLERANCE)
                job.progress(math.log(distance) / math.log(TOLERANCE))
                if factor != self.factor:
                    break

    def _draw(self, state: tuple[Any, float | None, float]) -> None:
        self.result, self.rmse, self.reached = state
        if self.layer is None:
            [self.layer] = show(self.result, self._viewer)
            self._name = self.layer.name
        else:
            name = redraw(
                self.layer, self.result, self._viewer, rescale=not self.settled
            )
            # A name that the user gave stays.
            if self.settled and self.result.converged and self.layer.name == self._name:
                self.layer.name = name
                self._name = self.layer.name
        self._on_view(self)

    def _drop(self) -> None:
        """An unfinished image must not pass for the MAP image."""
        if self.settled:
            self._draw(self._finished)
            self.factor = self.reached
        elif self.layer in self._viewer.layers:
            self._viewer.layers.remove(self.layer)
