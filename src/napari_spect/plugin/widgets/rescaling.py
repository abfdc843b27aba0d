"""Move an estimate to another intensity, object size or pixel size."""

from collections.abc import Callable
from typing import Any

from napari_spect.plugin.call import Call
from napari_spect.plugin.widgets.fields import Choice, Number
from napari_spect.plugin.widgets.runner import Task
from napari_spect.plugin.widgets.step import Step, folded


class Rescaling:
    """Rescales what `estimate` returns, and hands the outcome to `take`."""

    def __init__(
        self,
        step: Step,
        estimate: Callable[[], Call | None],
        take: Callable[[Call], None],
    ) -> None:
        self._estimate, self._take = estimate, take
        self.intensity = Number(
            "Intensity (×)", 1, "The factor on the image's values or its count level."
        )
        self.magnification = Number("Size (×)", 1, "The factor on the object's size.")
        self.pixel_mm = Number(
            "New pixels (mm)", None, "The pixel size to move λ̂ to.", blank="the same"
        )
        self.edges = Choice(
            "Edges",
            ["smooth", "sharp"],
            "Sharp if steps between flat regions make up E: λ̂ then grows more slowly.",
        )
        tooltip = (
            "Move the estimate to a brighter or larger object, or to other pixels."
        )
        self.run = step.action(
            "Rescale λ",
            tooltip,
            self._plan,
            doing="Rescaling",
            needs=lambda: None if estimate() else "an estimate",
        )
        fields = self.intensity, self.magnification, self.pixel_mm, self.edges
        self.widget = folded("Rescale", tooltip, step.form(*fields), self.run.widget)

    def _plan(self) -> Task:
        base = self._estimate()
        assert base is not None
        lam = Call(
            ".rescaled",
            base.args[0] if base.verb == ".rescaled" else base,  # not twice over
            intensity=self.intensity.read(),
            magnification=self.magnification.read(),
            pixel_mm=self.pixel_mm.read(),
            edges=self.edges.value,
        ).named("rescaled")

        def done(_: list[Any]) -> None:
            self.run.note.say(f"λ is now {lam.result.value:.6g}.")
            self._take(lam)

        return Task([lam], done)
