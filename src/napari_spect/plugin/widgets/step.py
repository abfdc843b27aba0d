"""What every step of the dock has: a fold, fields with defaults, and actions."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from magicgui.widgets import Container, PushButton, Widget
from psygnal import Signal
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QApplication, QSizePolicy

from napari_spect.plugin.call import Call
from napari_spect.plugin.widgets.fields import Fold, LayerChoice, Note, form, row, stack
from napari_spect.plugin.widgets.runner import Runner, Task


class Action:
    """A button that runs a task, one that copies its Python, and its note.

    `plan` reads the fields and returns the task, or None if the user backs out.
    `needs` names what is missing, such as "a phantom", or returns None.
    """

    def __init__(
        self,
        runner: Runner,
        text: str,
        tooltip: str,
        plan: Callable[[], Task | None],
        *,
        doing: str,
        needs: Callable[[], str | None],
    ) -> None:
        self.text, self.note = text, Note()
        self.last: Task | None = None
        self._runner, self._tooltip, self._plan = runner, tooltip, plan
        self._doing, self._needs = doing, needs
        self.button = PushButton(text=text, tooltip=tooltip)
        self.python = PushButton(text="Python")
        self.button.native.setSizePolicy(
            QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed
        )
        self.button.clicked.connect(self._start)
        self.python.clicked.connect(self._copy)
        for button in self.button, self.python:
            # A focused button that is disabled hands its focus on, which scrolls.
            button.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        buttons = row(self.button, self.python)
        buttons.native.layout().setStretch(0, 1)
        self.widget = stack(buttons, self.note)

    def refresh(self) -> None:
        """Enable the buttons, or say what they wait for."""
        missing = self._needs()
        self.button.text = f"{self.text} (needs {missing})" if missing else self.text
        self.button.enabled = not (missing or self._runner.blocked)
        waiting = " Wait for the running step, or cancel it." * self._runner.blocked
        self.button.tooltip = self._tooltip + waiting
        self.python.enabled = self.last is not None
        self.python.tooltip = (
            "Copy the Python that repeats the last run exactly."
            if self.last
            else "Once this has run, copies the Python that repeats it."
        )

    def saving(self, call: Call, path: str | None) -> Task | None:
        """Return the task that runs `call` and says so, if a path was chosen."""
        if path is None:
            return None
        return Task([call], lambda _: self.note.say(f"Saved {Path(path).name}."))

    def _start(self) -> None:
        try:
            task = self._plan()
        except ValueError as error:
            self.note.say(str(error), error=True)
            return
        if task is not None:
            self.last = task
            self._runner.start(task, self.note, self._doing)

    def _copy(self) -> None:
        assert self.last is not None
        copy(self.last.python(), self._runner.viewer, "the Python")


class Step:
    """A fold of the dock. It emits `changed` when one of its fields does."""

    changed = Signal()

    def __init__(self, runner: Runner, title: str, tooltip: str) -> None:
        self.runner, self.viewer = runner, runner.viewer
        self.fold = Fold(title, tooltip, major=True)
        self.defaults: dict[Any, Any] = {}
        self.actions: list[Action] = []

    def form(self, *fields: Any) -> Container:
        """Lay out fields, whose present values are their defaults."""
        for field in fields:
            self.defaults[field] = field.value
            field.changed.connect(self._field_changed)
        return form(*fields)

    def action(self, *args: Any, **options: Any) -> Action:
        """Make an `Action` that this step keeps up to date."""
        self.actions.append(Action(self.runner, *args, **options))
        return self.actions[-1]

    def lay_out(self, *widgets: Widget) -> None:
        """Fill the step's fold."""
        self.fold.body.extend(widgets)

    def list_layers(self) -> None:
        """Bring the lists of layers up to date."""
        for field in self.defaults:
            if isinstance(field, LayerChoice):
                field.reset_choices()

    def activated(self, layer: Any) -> None:
        """Take note that a layer has become the active one."""

    def refresh(self) -> None:
        """Show and enable what suits the present choices."""
        for action in self.actions:
            action.refresh()

    def reset(self) -> None:
        """Give every field its default."""
        for field, value in self.defaults.items():
            field.value = value

    def _field_changed(self) -> None:
        self.changed.emit()


def folded(title: str, tooltip: str, *widgets: Widget) -> Fold:
    """Put advanced options away under a small heading."""
    fold = Fold(title, tooltip)
    fold.body.extend(widgets)
    return fold


def copy(text: str, viewer: Any, what: str) -> None:
    """Put text on the clipboard, and say so in the status bar."""
    clipboard = QApplication.clipboard()
    assert clipboard is not None
    clipboard.setText(text)
    viewer.status = f"Copied {what}."
