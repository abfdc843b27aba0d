"""The scan to reconstruct: its geometry and physics, and a λ made for it."""

from typing import Any
from weakref import WeakKeyDictionary

from napari_spect.plugin.call import Call, Held
from napari_spect.plugin.layer_data import RESULT
from napari_spect.plugin.widgets import kinds
from napari_spect.plugin.widgets.camera_form import CameraForm
from napari_spect.plugin.widgets.corrections import Corrections
from napari_spect.plugin.widgets.estimate_step import PRIOR_CHOICES, summary
from napari_spect.plugin.widgets.fields import (
    Choice,
    LayerChoice,
    Note,
    Number,
    Seed,
    as_text,
    ask_path,
)
from napari_spect.plugin.widgets.phantom_step import PhantomStep
from napari_spect.plugin.widgets.runner import Runner, Task
from napari_spect.plugin.widgets.step import Step, folded
from napari_spect.scanner.camera import Camera
from napari_spect.support import checks

_MARK = " ⚠"


class ScanStep(Step):
    """Follows the active scan. Its fields take effect wherever the scan is used."""

    def __init__(self, runner: Runner, phantom: PhantomStep) -> None:
        tooltip = "Check a scan's geometry, add physics, and find a λ for it."
        super().__init__(runner, "3  or use a measured scan", tooltip)
        self.phantom = phantom
        self.lam: Call | None = None
        self._made: WeakKeyDictionary[Any, Call] = WeakKeyDictionary()
        self._loaded: dict[str, Any] = {}
        self._key: Any = None
        self.projections = LayerChoice(
            "Scan",
            self.viewer,
            lambda layer: kinds.is_scan(layer) or kinds.is_source(layer),
            "A dropped Interfile or DICOM scan, a simulated one, or a plain image of "
            "projections, as (view, bin) or (view, z, bin).",
        )
        self.projections.changed.connect(self._load)
        self.camera, self.physics = CameraForm(), Corrections(self.viewer)
        self.spacing = Number(
            "Bin size (mm)", None, "The detector's pixel size.", blank="the layer's"
        )
        self.prior = Choice("Prior", PRIOR_CHOICES, "The prior to find λ for.")
        self.seed, self.note, self.assumed = Seed(), Note(), Note()
        self._geometry = (
            *self.camera.blur_fields,
            self.spacing,
            *self.camera.fields.values(),
        )
        self._build_actions()
        self.geometry = folded(
            "Geometry",
            "The camera, as the file gives it. Correct what is wrong.",
            self.form(*self._geometry),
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
            self.assumed,
            self.geometry,
            self.options,
            self.find.widget,
        )

    def _build_actions(self) -> None:
        self.find = self.action(
            "Find λ from the scan",
            "Choose λ from the counts alone, with no phantom.",
            lambda: self._plan_lambda(self.find, "lambda_from_scan"),
            doing="Finding λ",
            needs=self.needs,
        )
        self.transfer = self.action(
            "Transfer λ",
            "Bring the phantom of step 1 to this scan's grid and activity level, and "
            "estimate λ there.",
            lambda: self._plan_lambda(
                self.transfer, "transfer_lambda", self.phantom.call()
            ),
            doing="Transferring λ",
            needs=lambda: self.needs() or (self.phantom.needs() and "a phantom"),
        )
        self.save = self.action(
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
        fields = self.projections, *self._geometry, *self.physics.fields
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
        layer, options = self.projections.value, self.camera.read()
        if not kinds.is_scan(layer):
            camera = Call("Camera", **options).named("camera")
            scan = Call("as_scan", layer, camera, spacing=self.spacing.read())
            return self.physics.apply(scan.named("scan"))
        scan = self._made.get(layer) or Held(layer).named("scan")
        options |= {"spacing": self.spacing.read()}
        changes = {key: options[key] for key in self._changed()}
        if changes:
            scan = Call(".with_camera", scan, **changes).named("adjusted")
            if "collimator" in changes:  # for which None means ideal, not unchanged
                scan.options["collimator"] = changes["collimator"]
        return self.physics.apply(scan)

    def activated(self, layer: Any) -> None:
        if kinds.is_scan(layer):
            self.projections.value = layer

    def refresh(self) -> None:
        if self.lam and self._key != self.key:
            self.lam = None
            self.find.note.say("")
            self.transfer.note.say("")
        self.camera.refresh()
        self.physics.refresh()
        self._mark_assumed()
        super().refresh()

    def reset(self) -> None:
        for field in self.prior, self.seed:
            field.value = self.defaults[field]
        self._load()

    def _typed(self) -> dict[str, Any]:
        return self.camera.typed() | {"spacing": self.spacing.value}

    def _changed(self) -> list[str]:
        return [k for k, value in self._typed().items() if value != self._loaded.get(k)]

    def _load(self) -> None:
        """Fill the fields from the scan that has been chosen."""
        layer = self.projections.value
        scan = layer.metadata[RESULT] if kinds.is_scan(layer) else None
        for field in self.physics.fields:
            field.value = self.defaults[field]
        self.camera.load(scan.camera if scan else Camera())
        self.spacing.value = as_text(scan.camera.bin_mm if scan else None)
        self._loaded = self._typed()
        if scan:
            shape = checks.by(scan.counts.shape)
            axes = "views × rows × bins" if scan.counts.ndim == 3 else "views × bins"
            total = scan.counts.sum(dtype=float)
            self.note.say(f"{shape} ({axes}), {total:,.0f} counts.")
        else:
            self.note.say("" if layer is None else "Give its camera under Geometry.")
        self.changed.emit()

    def _mark_assumed(self) -> None:
        layer, changed = self.projections.value, self._changed()
        assumed = dict(layer.metadata[RESULT].assumed) if kinds.is_scan(layer) else {}
        assumed = {key: why for key, why in assumed.items() if key not in changed}
        self.assumed.say("\n".join(f"{_MARK[1]} {why}" for why in assumed.values()))
        others = {"collimator": self.camera.collimator, "spacing": self.spacing}
        for key, field in (self.camera.fields | others).items():
            label = field.label.removesuffix(_MARK) + _MARK * (key in assumed)
            if label != field.label:
                field.label = label

    def _plan_lambda(self, action: Any, verb: str, *phantom: Call) -> Task:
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
