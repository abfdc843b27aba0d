"""Step 2: estimate λ, globally, per label or from a training set."""

from collections.abc import Callable
from typing import Any

from napari_spect.plugin.call import Call
from napari_spect.plugin.features import annotate
from napari_spect.plugin.layer_data import role_of
from napari_spect.plugin.widgets import kinds
from napari_spect.plugin.widgets.fields import Choice, LayerChoice, Number, parse
from napari_spect.plugin.widgets.phantom_step import PhantomStep
from napari_spect.plugin.widgets.rescaling import Rescaling
from napari_spect.plugin.widgets.runner import Runner, Task
from napari_spect.plugin.widgets.step import Step, folded
from napari_spect.plugin.widgets.table import Table
from napari_spect.prior.estimate import BOUNDARY, Estimate
from napari_spect.prior.model import PRIORS

PRIOR_CHOICES = {name.replace("_", " "): name for name in PRIORS}
TUNED = "tuned"
_METHODS = {"ML (eq. 8)": "ml", "MPL": "mpl", "tuned by simulation": TUNED}


class EstimateStep(Step):
    """Holds `lam`, the call that gave the latest estimate of the chosen phantom."""

    def __init__(self, runner: Runner, phantom: PhantomStep) -> None:
        super().__init__(runner, "2  Estimate λ", "λ̂ = N / 2E, from the phantom.")
        self.phantom = phantom
        self.lam: Call | None = None
        # How tuning scans the phantom. The dock puts its own camera here.
        self.scanning: Callable[..., tuple[Call, dict[str, Any]]] = lambda **parts: (
            phantom.call(**parts),
            {"counts": 732_000, "rng": 0},
        )
        self._key: Any = None
        self._regions: Any = None
        self._build_fields()
        self._build_actions()
        self.table = Table("Click a heading to sort. Double-click a label's λ to edit.")
        self.table.model.colour = self._colour
        self.options = folded(
            "Method, prior and labels",
            "Other estimators and priors, labels by intensity, and rescaling.",
            self.form(self.method, self.prior, self.classes),
            self.segment.widget,
            self.rescaling.widget,
        )
        self.lay_out(
            self.form(self.labels),
            self.run.widget,
            self.table.widget,
            self.show_map.widget,
            self.options,
        )
        self.labels.changed.connect(self._reveal_labels)
        phantom.image.changed.connect(self._drop_labels)

    def _build_fields(self) -> None:
        self.labels = LayerChoice(
            "Labels",
            self.viewer,
            kinds.is_labels,
            "With a Labels layer, each region gets a λ of its own.",
            blank="none: one λ",
        )
        self.method = Choice(
            "Method",
            _METHODS,
            "Maximum likelihood, maximum pseudo-likelihood, or a search for the least "
            "RMSE on simulated scans, which is the only way for the rdp prior.",
        )
        self.prior = Choice(
            "Prior",
            PRIOR_CHOICES,
            "The energy E. rdp is the relative difference prior.",
        )
        self.classes = Number("Classes", 3, "How many levels of intensity to segment.")

    def _build_actions(self) -> None:
        self.run = self.action(
            "Estimate λ",
            "Estimate λ from the phantom.",
            self._plan,
            doing="Estimating",
            needs=lambda: None if self.phantom.selected else self.phantom.needs(),
        )
        self.segment = self.action(
            "Segment by intensity",
            "Make labels from the phantom's intensity. You can then paint them.",
            self._plan_segment,
            doing="Segmenting",
            needs=self.phantom.needs,
        )
        self.show_map = self.action(
            "Show the λ map",
            "Add each pixel's λ as a layer.",
            lambda: Task([], shown=self.lam),
            doing="Mapping",
            needs=lambda: None,
        )
        self.rescaling = Rescaling(self, lambda: self.lam, self._take)

    def refresh(self) -> None:
        # A training set's λ is meant for other images; one image's λ is not.
        if self.lam and not self.lam.result.members and self._key != self.phantom.key:
            self.lam = None
            self.run.note.say("")
            self.table.show(None)
        several = len(self.phantom.selected)
        self.run.text = "Estimate λ" + f" from {several} images" * (several > 1)
        self.show_map.widget.visible = bool(self.lam and self.lam.result.per_label)
        super().refresh()

    def _plan(self) -> Task:
        layer, key, prior = self.labels.value, self.phantom.key, self.prior.value
        labels = None if layer is None else True
        selected = self.phantom.selected
        pooled = len(selected) > 1 or self.phantom.per_slice
        if self.method.value == TUNED or prior == "rdp":
            if pooled:
                raise ValueError(
                    "Tuning scans one phantom, not a training set. Choose one image "
                    "or slice, or the ML method."
                )
            phantom, scanning = self.scanning(labels=layer)
            lam = Call("tune_lambda", phantom, prior=prior, labels=labels, **scanning)
        else:
            several = selected if len(selected) > 1 else []
            images = [self.phantom.call(each) for each in several]
            phantom = images[0] if images else self.phantom.call(labels=layer)
            lam = Call(
                "estimate_lambda",
                images or phantom,
                labels=labels,
                method=self.method.value,
                prior=prior,
                per_slice=self.phantom.per_slice or None,
            )

        def done(_: list[Any]) -> None:
            self.phantom.describe(phantom)
            self._key, self._regions = key, layer
            self._take(lam)

        return Task([lam.named("lam")], done)

    def _plan_segment(self) -> Task:
        phantom = self.phantom.call()
        labels = Call("segment", phantom, classes=self.classes.read()).named("labels")

        def done(layers: list[Any]) -> None:
            self.segment.note.say("")
            self.labels.value = layers[0]

        return Task([labels], done, shown=labels)

    def _edit(self, label: Any, text: str) -> None:
        assert self.lam is not None
        base, edits = self.lam.args if self.lam.verb == ".edited" else (self.lam, {})
        key = label if label == BOUNDARY else int(label)
        try:
            value = parse(f"The λ of {key}", text.strip().replace("∞", "inf"))
            lam = Call(".edited", base, {**edits, key: value}).named("edited")
            lam.run()
        except ValueError as error:
            self.run.note.say(str(error), error=True)
            return
        self.run.last = Task([lam])
        self._take(lam)

    def _take(self, lam: Call) -> None:
        self.lam, estimate = lam, lam.result
        self.run.note.say(summary(estimate))
        self.table.model.edit = self._edit if estimate.per_label else None
        self.table.show(
            estimate.table if estimate.per_label or estimate.members else None
        )
        if estimate.per_label:
            annotate(self._regions, estimate)
        self.changed.emit()

    def _colour(self, label: Any) -> Any:
        if self._regions is None or label == BOUNDARY:
            return None
        return self._regions.get_color(int(label))

    def _reveal_labels(self) -> None:
        """Bring a sample's labels out from under its activity."""
        layer, layers = self.labels.value, self.viewer.layers
        if layer is not None and role_of(layer) == "labels" and not layer.visible:
            layer.visible = True
            layers.move(layers.index(layer), len(layers))

    def _drop_labels(self) -> None:
        self.labels.value = None


def summary(estimate: Estimate) -> str:
    """Say what an estimate is, and what it rests on."""
    value = "∞" if estimate.value == float("inf") else f"{estimate.value:.6g}"
    text = f"{'Global ' * bool(estimate.per_label)}λ̂ = {value}"
    if estimate.method in ("ml", "mpl"):
        text += f"\nN = {estimate.n_pixels:,} pixels, E = {estimate.energy:.6g}"
    if estimate.members:
        count = len(estimate.members)
        text += f"\nPooled over {count} images, whose λ̂ spread ×{estimate.spread:.2f}."
    return f"{text}\n{estimate.note}".strip()
