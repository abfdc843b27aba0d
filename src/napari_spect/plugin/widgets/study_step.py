"""Step 5: how good is λ̂? The sweep, and the paper's two tables."""

from typing import Any

from magicgui.widgets import CheckBox

from napari_spect.plugin.call import Call, Field
from napari_spect.plugin.job import Job
from napari_spect.plugin.widgets import plot
from napari_spect.plugin.widgets.estimate_step import EstimateStep
from napari_spect.plugin.widgets.fields import (
    Choice,
    Note,
    Number,
    Seed,
    ask_path,
    parse,
)
from napari_spect.plugin.widgets.runner import Runner, Task
from napari_spect.plugin.widgets.simulate_step import SimulateStep
from napari_spect.plugin.widgets.step import Step, folded
from napari_spect.plugin.widgets.table import Table

_CSV = {".csv": "Table"}
_PLOTS = {".png": "Plot as PNG", ".svg": "Plot as SVG", ".pdf": "Plot as PDF"}
SAMPLES, SELECTED = "the four samples", "the selected images"


class StudyStep(Step):
    """Takes the phantom, prior, labels and camera from the steps above it."""

    def __init__(
        self, runner: Runner, estimate: EstimateStep, simulate: SimulateStep
    ) -> None:
        super().__init__(
            runner, "5  How good is λ?", "RMSE against λ, over many scans."
        )
        self.estimate, self.simulate = estimate, simulate
        self._sweep: Call | None = None
        self._frame: Call | None = None
        self._layer: Any = None
        self._build_fields()
        self._build_actions()
        self.plot, self.on_view = plot.Plot(self.viewer), Note()
        self.table = Table("The figures of the latest study. Click a heading to sort.")
        self.options = folded(
            "Range and baselines",
            "Which λ to try, what to compare with, and the seed.",
            self.form(self.lams, self.baselines, self.seed),
        )
        self.paper = folded(
            "The paper's tables",
            "Rerun the closed loop (Table 1) and the generalisation test (Table 2).",
            self.form(self.samples),
            self.loop.widget,
            self.form(self.images),
            self.generalise.widget,
        )
        self.lay_out(
            self.form(self.draws),
            self.run.widget,
            self.plot.widget,
            self.on_view,
            self.save_plot.widget,
            self.options,
            self.paper,
            self.table.widget,
            self.save_table.widget,
        )
        self.viewer.dims.events.point.connect(self._say_lambda)

    def _build_fields(self) -> None:
        self.draws = Number("Noise draws", 40, "Scans to reconstruct at each λ.")
        self.lams = Number(
            "λ (1/intensity²)",
            None,
            "The values to try, with spaces between them.",
            blank="λ̂/16 to 16 λ̂",
        )
        self.baselines = CheckBox(
            text="Compare with OSEM and FBP",
            tooltip="Add their RMSE, each at its best post-filter, as lines.",
        )
        self.seed = Seed()
        self.samples = Number("Images per λ", 10, "Draws from the prior at each λ.")
        self.images = Choice(
            "Phantoms", [SAMPLES, SELECTED], "The phantoms to compare in Table 2."
        )

    def _build_actions(self) -> None:
        phantom = self.simulate.phantom
        self.run = self.action(
            "Sweep λ",
            "Reconstruct many scans at each λ, with the prior and labels of step 2 and "
            "the camera of step 3.",
            self._plan_sweep,
            doing="Sweeping",
            needs=phantom.needs,
        )
        self.loop = self.action(
            "Closed loop",
            "Draw images from the prior at known λ, and estimate λ again.",
            self._plan_loop,
            doing="Sampling",
            needs=lambda: None,
        )
        self.generalise = self.action(
            "Generalisation",
            "Compare MPL, ML and the λ of least RMSE over several phantoms.",
            self._plan_generalisation,
            doing="Comparing",
            needs=lambda: (
                "a selection" * (self.images.value == SELECTED and not phantom.selected)
            ),
        )
        self.save_plot = self.action(
            "Save the sweep…",
            "Save the plot as PNG, SVG or PDF, or its figures as CSV.",
            self._plan_save_plot,
            doing="Saving",
            needs=lambda: None,
        )
        self.save_table = self.action(
            "Save this table…",
            "Save the table above as CSV.",
            self._plan_save_table,
            doing="Saving",
            needs=lambda: None,
        )

    def refresh(self) -> None:
        self.save_plot.widget.visible = self._sweep is not None
        self.save_table.widget.visible = self._frame is not None
        self._say_lambda()
        super().refresh()

    def _plan_sweep(self) -> Task:
        layer = self.estimate.labels.value
        phantom, scanning = self.simulate.scanning(labels=layer)
        study = Call(
            "sweep",
            phantom,
            **scanning | {"rng": self.seed.read()},
            lams=[parse("λ", text) for text in self.lams.value.split()] or None,
            realizations=self.draws.read(),
            prior=self.estimate.prior.value,
            labels=None if layer is None else True,
            baselines=self.baselines.value or None,
        ).named("study")
        made: dict[str, Any] = {}

        def work(job: Job) -> None:
            result = study.run(job.progress)
            made.update(pictures=plot.draw(result), verdict=result.verdict)

        def done(layers: list[Any]) -> None:
            self._sweep, self._layer = study, layers[0]
            self.simulate.phantom.describe(phantom)
            self.run.note.say(made["verdict"])
            self.plot.show(made["pictures"])
            self._tabulate(Field(study, "table" if layer is None else "regions"))

        return Task([study], done, shown=study, work=work, focus=self.plot.widget)

    def _plan_loop(self) -> Task:
        table = Call("closed_loop", samples=self.samples.read(), rng=self.seed.read())

        def done(_: list[Any]) -> None:
            self.loop.note.say("The bias and spread of λ̂ are in the table below.")
            self._tabulate(table)

        return Task([table.named("table")], done, focus=self.table.widget)

    def _plan_generalisation(self) -> Task:
        phantom = self.simulate.phantom
        chosen = phantom.selected if self.images.value == SELECTED else []
        study = Call(
            "generalisation",
            images=[phantom.call(layer) for layer in chosen] or None,
            camera=self.simulate.camera_call(),
            counts=self.simulate.counts.read(),
            realizations=self.draws.read(),
            rng=self.seed.read(),
        ).named("study")

        def done(_: list[Any]) -> None:
            self.generalise.note.say(
                "\n".join(
                    f"{'Yes' if row.holds else 'No'}: {row.claim} ({row.evidence})."
                    for row in study.result.claims.itertuples()
                )
            )
            self._tabulate(Field(study, "table"))

        return Task([study], done)

    def _plan_save_plot(self) -> Task | None:
        assert self._sweep is not None
        path = ask_path(self.fold, f"{self._sweep.result.name} sweep", _PLOTS | _CSV)
        return self.save_plot.saving(Call(".save", self._sweep, path), path)

    def _plan_save_table(self) -> Task | None:
        path = ask_path(self.fold, "table", _CSV)
        return self.save_table.saving(Call("save_table", self._frame, path), path)

    def _tabulate(self, frame: Call) -> None:
        self._frame = frame
        self.table.show(frame.run())
        self.save_table.note.say("")

    def _say_lambda(self) -> None:
        """The viewer's slider shows only an index."""
        if self._sweep is None or self._layer not in self.viewer.layers:
            self.on_view.say("")
            return
        lams = self._sweep.result.table["lam"]
        at = round(self._layer.world_to_data(self.viewer.dims.point)[0])
        text = f"The images on view have λ = {lams[at]:.3g}." if at in lams else ""
        self.on_view.say(text)
