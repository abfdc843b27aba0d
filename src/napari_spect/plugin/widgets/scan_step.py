"""The scan to reconstruct: its geometry and physics, and a λ made for it."""

from typing import Any
from weakref import WeakKeyDictionary

from napari_spect.plugin.call import Call, Held
from napari_spect.plugin.layer_data import RESULT
from napari_spect.plugin.widgets import kinds
from napari_spect.plugin.widgets.corrections import Corrections
from napari_spect.plugin.widgets.estimate_step import PRIOR_CHOICES, summary
from napari_spect.plugin.widgets.fields import (
    Choice,
    LayerChoice,
    Note,
    Seed,
    ask_path,
)
from napari_spect.plugin.widgets.geometry import Geometry
from napari_spect.plugin.widgets.phantom_step import PhantomStep
from napari_spect.plugin.widgets.runner import Runner, Task
from napari_spect.plugin.widgets.step import Action, Step, folded
from napari_spect.support import checks


class ScanStep(Step):
    """Follows the active scan. Its fields take effect wherever the scan is used."""

    def __init__(self, runner: Runner, phantom: PhantomStep) -> None:
        tooltip = "Check a scan's geometry, add physics, and find a λ for it."
        super().__init__(runner, "3  or use a measured scan", tooltip)
        self.phantom = phantom
        self.lam: Call | None = None
        self._made: WeakKeyDictionary[Any, Call] = WeakKeyDictionary()
        self._key: Any = None
        self.projections = LayerChoice(
            "Scan",
            self.viewer,
            lambda layer: kinds.is_scan(layer) or kinds.is_source(layer),
            "A dropped Interfile or DICOM scan, a simulated one, or a plain image of "
            "projections, as (view, bin) or (view, z, bin).",
        )
        self.projections.changed.connect(self._load)
        self.geometry, self.physics = Geometry(), Corrections(self.viewer)
        self.prior = Choice("Prior", PRIOR_CHOICES, "The prior to find λ for.")
        self.seed, self.note = Seed(), Note()
        self._build_actions()
        self.orbit = folded(
            "Geometry",
            "The camera, as the file gives it. Correct what is wrong.",
            self.form(*self.geometry.fields),
        )
        self.options = folded(
            "Scatter, attenuation and prior",
            "The physics to reconstruct with, and how λ is found.",
            self.form(*self.physics.fields, self.prior, self.seed),
            self.transfer.widget,
            self.save.widget,
        )
        self.lay_out(
            self.form(self.projections),
            self.note,
            self.geometry.assumed,
            self.orbit,
            self.options,
            self.find.widget,
        )

    def _build_actions(self) -> None:
        self.find: Action = self.action(
            "Find λ from the scan",
            "Choose λ from the counts alone, with no phantom.",
            lambda: self._plan_lambda(self.find, "lambda_from_scan"),
            doing="Finding λ",
            needs=self.needs,
        )
        self.transfer: Action = self.action(
            "Transfer λ",
            "Bring the phantom of step 1 to this scan's grid and activity level, and "
            "estimate λ there.",
            lambda: self._plan_lambda(
                self.transfer, "transfer_lambda", self.phantom.call()
            ),
            doing="Transferring λ",
            needs=lambda: self.needs() or (self.phantom.needs() and "a phantom"),
        )
        self.save: Action = self.action(
            "Save the scan…",
            "Save the scan with its corrections, as Interfile.",
            self._plan_save,
            doing="Saving",
            needs=self.needs,
        )

    @property
    def truth(self) -> Call | None:
        """The phantom that the chosen scan was simulated from, if that was here."""
        layer = self.projections.value
        made = None if layer is None else self._made.get(layer)
        return made.args[0] if made else None

    @property
    def key(self) -> tuple[Any, ...]:
        """What tells this scan from another."""
        fields = self.projections, *self.geometry.fields, *self.physics.fields
        return tuple(field.value for field in fields)

    def needs(self) -> str | None:
        """Name what is missing."""
        return "a scan" if self.projections.value is None else None

    def take(self, layer: Any, call: Call) -> None:
        """Choose a layer that `call` has just made."""
        self._made[layer] = call
        self.projections.value = layer

    def call(self) -> Call:
        """Return the chosen scan, with what the fields change."""
        layer = self.projections.value
        if kinds.is_scan(layer):
            scan = self._made.get(layer) or Held(layer).named("scan")
            return self.physics.apply(self.geometry.correct(scan))
        return self.physics.apply(self.geometry.give(layer).named("scan"))

    def activated(self, layer: Any) -> None:
        if kinds.is_scan(layer):
            self.projections.value = layer

    def refresh(self) -> None:
        if self.lam and self._key != self.key:
            self.lam = None
            self.find.note.say("")
            self.transfer.note.say("")
        self.geometry.refresh()
        self.physics.refresh()
        super().refresh()

    def reset(self) -> None:
        for field in self.prior, self.seed:
            field.value = self.defaults[field]
        self._load()

    def _load(self) -> None:
        """Fill the fields from the scan that has been chosen."""
        layer = self.projections.value
        scan = layer.metadata[RESULT] if kinds.is_scan(layer) else None
        for field in self.physics.fields:
            field.value = self.defaults[field]
        counts = scan.counts if scan else layer
        self.geometry.load(scan, has_rows=counts is not None and counts.ndim > 2)
        if scan:
            shape = checks.by(scan.counts.shape)
            axes = "views × rows × bins" if scan.counts.ndim == 3 else "views × bins"
            total = scan.counts.sum(dtype=float)
            self.note.say(f"{shape} ({axes}), {total:,.0f} counts.")
        else:
            self.note.say("" if layer is None else "Give its camera under Geometry.")
        self.changed.emit()

    def _plan_lambda(self, action: Action, verb: str, *phantom: Call) -> Task:
        key, options = self.key, {"prior": self.prior.value, "rng": self.seed.read()}
        lam = Call(verb, *phantom, self.call(), **options).named("lam")

        def done(_: list[Any]) -> None:
            self.lam, self._key = lam, key
            self.find.note.say("")
            self.transfer.note.say("")
            action.note.say(summary(lam.result))

        return Task([lam], done)

    def _plan_save(self) -> Task | None:
        scan = self.call()
        path = ask_path(self.fold, self.projections.value.name, {".hs": "Interfile"})
        return self.save.saving(Call("write", path, scan), path)
