"""Take a reconstruction, or its λ, out of napari."""

from typing import Any

from napari_spect.plugin.call import Call
from napari_spect.plugin.widgets.fields import Choice, ask_path, stack
from napari_spect.plugin.widgets.runner import Task
from napari_spect.plugin.widgets.step import Step, copy

_KINDS = {".nii.gz": "Compressed NIfTI", ".nii": "NIfTI", ".hv": "Interfile"}


class Export:
    """Actions on `image`, the call that gave a step's latest reconstruction."""

    def __init__(self, step: Step) -> None:
        self._viewer = step.viewer
        self.image: Call | None = None
        self.peer = Choice(
            "Other program", ["STIR", "PyTomography"], "Whose β and prior to write."
        )
        self.save = step.action(
            "Save…",
            "Save the latest reconstruction as NIfTI or Interfile.",
            self._plan_save,
            doing="Saving",
            needs=lambda: None if self.image and self.image.result else "an image",
        )
        self.beta = step.action(
            "Copy β",
            "Show and copy the settings with which the other program gives the latest "
            "MAP image.",
            self._plan_beta,
            doing="Converting",
            needs=lambda: (
                None if self.image and self.image.result.lam else "a MAP image"
            ),
        )
        self.widget = stack(self.save.widget, step.form(self.peer), self.beta.widget)

    def _plan_save(self) -> Task | None:
        image = self.image
        assert image is not None
        path = ask_path(self.widget, image.result.name, _KINDS)
        return self.save.saving(Call("write", path, image), path)

    def _plan_beta(self) -> Task:
        assert self.image is not None
        scan, lam = self.image.args
        settings = Call("peer_settings", lam, scan, self.peer.value)

        def done(_: list[Any]) -> None:
            self.beta.note.say(settings.result.strip())
            copy(settings.result, self._viewer, "the settings")

        return Task([settings], done)
