"""Step 4: reconstruct, turn λ up and down, and take the result elsewhere."""

import math
from dataclasses import replace
from typing import Any

from magicgui.widgets import CheckBox, Slider

from napari_spect.plugin.call import Call
from napari_spect.plugin.widgets import kinds
from napari_spect.plugin.widgets.estimate_step import PRIOR_CHOICES, EstimateStep
from napari_spect.plugin.widgets.export import Export
from napari_spect.plugin.widgets.fields import Choice, Number, as_text, form
from napari_spect.plugin.widgets.live import LiveImage
from napari_spect.plugin.widgets.runner import Runner, Task
from napari_spect.plugin.widgets.scan_step import ScanStep
from napari_spect.plugin.widgets.step import Step, folded

_TICKS, _DOUBLINGS = 16, 4  # of the slider: per doubling, and to either side


class ReconstructStep(Step):
    """Takes the λ that suits the chosen scan, unless another is typed."""

    def __init__(self, runner: Runner, estimate: EstimateStep, scan: ScanStep) -> None:
        super().__init__(runner, "4  Reconstruct", "The MAP image, or OSEM or FBP.")
        self.estimate, self.scan = estimate, scan
        self.live: LiveImage | None = None
        self._offered: Call | None = None
        self._build_fields()
        self.run = self.action(
            "Reconstruct",
            "Reconstruct the chosen scan as a new layer.",
            self._plan,
            doing="Reconstructing",
            needs=self._needs,
        )
        self.export = Export(self)
        self.options = folded(
            "Method and export",
            "OSEM and FBP to compare with, saving, and β for STIR and PyTomography.",
            self.form(
                self.method, self.prior, self.iterations, self.subsets, self.fwhm
            ),
            self.export.widget,
        )
        self.lay_out(
            self.form(self.lam, self.per_label),
            self.run.widget,
            form(self.slider),
            self.options,
        )
        self.slider.changed.connect(self._slide)
        scan.projections.changed.connect(self._forget)

    def _build_fields(self) -> None:
        self.lam = Number(
            "λ (1/intensity²)",
            None,
            "The weight of the prior. An estimate fills it in, or type one, such as "
            "0.2 or 1e-9.",
            blank="estimate, or type",
        )
        self.per_label = CheckBox(
            value=True,
            text="Use each label's λ",
            tooltip="Reconstruct with the table of step 2. Untick for one global λ.",
        )
        self.slider = Slider(
            min=-_TICKS * _DOUBLINGS,
            max=_TICKS * _DOUBLINGS,
            value=0,
            readout=False,
            label="Vary λ (×1)",
            tooltip="Drag to see the latest MAP image at 1/16 to 16 times its λ.",
        )
        self.method = Choice(
            "Method",
            {"MAP": "map", "OSEM / MLEM": "osem", "FBP": "fbp"},
            "MAP uses λ. The others are post-filtered baselines to compare it with.",
        )
        self.prior = Choice("Prior", PRIOR_CHOICES, "The prior that λ belongs to.")
        self.iterations = Number("Iterations", 8, "Passes over all views.")
        self.subsets = Number("Subsets", 8, "Of the views. One subset is MLEM.")
        self.fwhm = Number(
            "Filter FWHM (mm)",
            None,
            "The width of the Gaussian post-filter, or 0 for none.",
            blank="2.5 pixels",
        )

    def refresh(self) -> None:
        self._offer()
        method, regional = self.method.value, self._is_regional()
        self.lam.visible = self.prior.visible = method == "map"
        self.lam.enabled = self.prior.enabled = not (regional and self.per_label.value)
        self.per_label.visible = regional and method == "map"
        self.iterations.visible = self.subsets.visible = method == "osem"
        self.fwhm.visible = method != "map"
        live = self.live
        self.slider.visible = bool(
            live and live.settled and live.layer in self.viewer.layers
        )
        if live:  # a cancelled drag springs back
            self.slider.value = round(_TICKS * math.log2(live.factor))
        self.slider.enabled = not self.runner.blocked
        super().refresh()

    def reset(self) -> None:
        self._offered = None  # so that the estimate is offered again
        super().reset()

    def _offer(self) -> None:
        """Fill in λ when the estimate that suits the scan changes.

        A phantom's λ̂ is in its own units, so it does not suit a measured scan.
        """
        layer = self.scan.projections.value
        in_its_units = layer is None or kinds.is_simulated(layer)
        lam = self.scan.lam or (self.estimate.lam if in_its_units else None)
        if lam is not self._offered:
            self._offered = lam
            self.lam.value = as_text(lam and lam.result.value)
            if lam:
                self.prior.value, self.per_label.value = lam.result.prior, True

    def _is_regional(self) -> bool:
        return bool(self._offered and self._offered.result.per_label)

    def _needs(self) -> str | None:
        lacks_lam = self.method.value == "map" and not self.lam.value.strip()
        return self.scan.needs() or ("λ" if lacks_lam else None)

    def _lam(self) -> Call | float:
        """Return the estimate on offer, or the number that has replaced it."""
        value, prior, offered = self.lam.read(), self.prior.value, self._offered
        if offered and self._is_regional() and self.per_label.value:
            return offered
        if offered and self.lam.value == as_text(offered.result.value):
            if prior == offered.result.prior and not self._is_regional():
                return offered
            value = offered.result.value  # with all of its digits
        if prior == "membrane":
            return value
        return Call("Estimate", value=value, prior=prior).named("lam")

    def _plan(self) -> Task:
        scan, truth, method = self.scan.call(), self.scan.truth, self.method.value
        if method == "map":
            self.live = LiveImage(self.viewer, scan, self._lam(), truth, self._report)
            self.slider.value = 0
            return replace(self.live.task(self._finish), focus=self.slider)
        options = {"fwhm_mm": self.fwhm.read()}
        if method == "osem":
            options |= {"iterations": self.iterations.read()}
            options |= {"subsets": self.subsets.read()}
        task = Task.of_image(Call(method, scan, **options).named("result"), truth)

        def done(layers: list[Any]) -> None:
            self.live, self.export.image = None, task.shown
            rmse = task.calls[1].result if truth else None
            self.run.note.say(_headline(rmse) + f"{layers[0].name}.")

        task.done = done
        return task

    def _report(self, live: LiveImage) -> None:
        result = live.result
        lam = "per label" if result.lam.per_label else f"= {result.lam.value:.4g}"
        unfinished = "converging:" if self.runner.busy else "NOT converged after"
        state = "converged in" if result.converged else unfinished
        text = f"λ {lam}, {state} {result.passes} passes."
        self.run.note.say(_headline(live.rmse) + text)

    def _slide(self) -> None:
        factor = float(f"{2 ** (self.slider.value / _TICKS):.3g}")
        self.slider.label = f"Vary λ (×{factor:g})"
        if self.live is not None:
            self.live.factor = factor
            self._catch_up()

    def _finish(self) -> None:
        assert self.live is not None
        self.run.last, self.export.image = self.live.record(), self.live.call()
        self._report(self.live)
        self._catch_up()

    def _forget(self) -> None:
        """Let go of the image of the last scan."""
        if not self.runner.busy:
            self.live = None
            self.run.note.say("")

    def _catch_up(self) -> None:
        """Start solving if the image has fallen behind the slider."""
        live = self.live
        behind = live is not None and live.settled and live.factor != live.reached
        if live and behind and not self.runner.busy:
            task = live.task(self._finish)
            self.runner.start(task, self.run.note, "Following λ", yields=True)


def _headline(rmse: float | None) -> str:
    return "" if rmse is None else f"RMSE = {rmse:.4g}\n"
