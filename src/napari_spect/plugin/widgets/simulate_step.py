"""Step 3: simulate a noisy scan of the phantom."""

from typing import Any

from napari_spect.plugin.call import Call
from napari_spect.plugin.widgets import kinds
from napari_spect.plugin.widgets.camera_form import CameraForm
from napari_spect.plugin.widgets.fields import LayerChoice, Number, Seed
from napari_spect.plugin.widgets.phantom_step import PhantomStep
from napari_spect.plugin.widgets.runner import Runner, Task
from napari_spect.plugin.widgets.scan_step import ScanStep
from napari_spect.plugin.widgets.step import Step, folded


class SimulateStep(Step):
    """Its camera and count level also serve tuning and the studies."""

    def __init__(self, runner: Runner, phantom: PhantomStep, scan: ScanStep) -> None:
        super().__init__(runner, "3  Simulate a scan", "Project, and add noise.")
        self.phantom, self.scan = phantom, scan
        self.camera = CameraForm()
        self.counts = Number(
            "Counts", 732_000, "The expected total over all views and slices."
        )
        self.views = Number("Views", 128, "The number of projections.")
        self.attenuation = LayerChoice(
            "μ map (1/cm)",
            self.viewer,
            kinds.is_map,
            "Attenuation, in which water is 0.15. Each sample brings a hidden one.",
        )
        self.scatter = Number(
            "Scatter (0 to 1)", 0, "The share of the counts that is scatter."
        )
        self.seed = Seed()
        self.run = self.action(
            "Simulate",
            "Simulate a scan, and show its sinogram beside the phantom.",
            self._plan,
            doing="Simulating",
            needs=phantom.needs,
        )
        self.options = folded(
            "Camera and physics",
            "Blur, attenuation, scatter, the orbit and the seed.",
            self.form(
                *self.camera.blur_fields,
                self.attenuation,
                self.scatter,
                self.views,
                *self.camera.fields.values(),
                self.seed,
            ),
        )
        self.lay_out(self.form(self.counts), self.run.widget, self.options)
        phantom.image.changed.connect(self._forget)

    def camera_call(self) -> Call:
        """Return the camera that the fields describe."""
        options = self.camera.read()
        options["clockwise"] = options["clockwise"] or None
        return Call("Camera", views=self.views.read(), **options).named("camera")

    def scanning(self, **parts: Any) -> tuple[Call, dict[str, Any]]:
        """Return the phantom, and the options that the verbs which scan it share."""
        layer = self.attenuation.value
        return self.phantom.call(attenuation=layer, **parts), {
            "camera": self.camera_call(),
            "counts": self.counts.read(),
            "attenuation": None if layer is None else True,
            "scatter_fraction": self.scatter.read() or None,
            "rng": self.seed.read(),
        }

    def refresh(self) -> None:
        self.camera.refresh()
        super().refresh()

    def _plan(self) -> Task:
        phantom, options = self.scanning()
        scan = Call("simulate", phantom, **options).named("scan")

        def done(layers: list[Any]) -> None:
            self.phantom.describe(phantom)
            camera, total = scan.result.camera, scan.result.counts.sum(dtype=float)
            self.run.note.say(
                f"{camera.views} views of {camera.bins} bins, {total:,.0f} counts."
            )
            self.scan.take(layers[0], scan)

        return Task([scan], done, shown=scan)

    def _forget(self) -> None:
        """Let go of what belongs to the last phantom."""
        self.attenuation.value = None
        self.run.note.say("")
        if kinds.is_simulated(self.scan.projections.value):
            self.scan.projections.value = None
