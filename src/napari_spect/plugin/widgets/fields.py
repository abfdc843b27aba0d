"""The fields, notes and containers that the steps are made of."""

import re
from collections.abc import Callable
from typing import Any

from magicgui.widgets import (
    ComboBox,
    Container,
    Label,
    LineEdit,
    PushButton,
    Widget,
)
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QComboBox, QFileDialog, QLabel, QSizePolicy

from napari_spect.support import checks

_LABEL_WIDTH = 120


class Number(LineEdit):
    """A number as text, since a spin box cannot hold both 1e-12 and 1e12.

    With a `blank`, which says what that means, it may be left empty.
    """

    def __init__(
        self, label: str, value: Any, tooltip: str, *, blank: str = ""
    ) -> None:
        super().__init__(value=as_text(value), label=label, tooltip=tooltip)
        self.native.setPlaceholderText(blank)
        self.blank = blank

    def read(self) -> Any:
        """Return the int or float, or None for a blank."""
        text = self.value.strip()
        return None if self.blank and not text else parse(self.label, text)


class Seed(Number):
    """The seed of the noise. It is always given, so that every run can be repeated."""

    def __init__(self) -> None:
        super().__init__("Seed", 0, "The same seed gives the same noise.")

    def read(self) -> int:
        return checks.count("Seed", super().read(), 2**32 - 1, least=0)


def parse(label: str, text: str) -> float:
    """Return the number that was typed, as an int where it is written as one."""
    try:
        return int(text) if re.fullmatch(r"[+-]?\d+", text) else float(text)
    except ValueError:
        found = repr(text) if text else "empty"
        raise ValueError(
            f"{label} is {found}. Give a number, written like 0.5, 732000 or 1e-9."
        ) from None


def as_text(value: Any) -> str:
    """Write a number for a field, and None as a blank."""
    return "" if value is None else f"{value:.6g}"


class Choice(ComboBox):
    """A drop-down list that long entries do not widen and scrolling does not turn."""

    def __init__(self, label: str, choices: Any, tooltip: str) -> None:
        if isinstance(choices, dict):
            choices = list(choices.items())
        super().__init__(choices=choices, label=label, tooltip=tooltip)
        policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        self.native.setSizeAdjustPolicy(policy)
        self.native.setMinimumContentsLength(6)
        self.native.wheelEvent = lambda event: event.ignore()


class LayerChoice(Choice):
    """The viewer's layers that suit a field. A choice survives renaming."""

    def __init__(
        self,
        label: str,
        viewer: Any,
        suits: Callable[[Any], bool],
        tooltip: str,
        *,
        blank: str = "none",
    ) -> None:
        super().__init__(label, {blank: None}, tooltip)
        self._viewer, self._suits, self._blank = viewer, suits, blank
        self._listed: list[tuple[str, Any]] = []

    def reset_choices(self, *_: Any) -> None:
        """List the layers that there are now, the topmost first."""
        if not hasattr(self, "_listed"):  # magicgui calls this while it builds
            return super().reset_choices()
        layers = [layer for layer in self._viewer.layers if self._suits(layer)]
        listed = [(layer.name, layer) for layer in reversed(layers)]
        if listed == self._listed:
            return None
        chosen, self._listed = self.value, listed
        with self.changed.blocked():
            self.native.clear()
            # The space keeps the blank apart from a layer that has its name.
            self.choices = [(f"{self._blank}\N{NO-BREAK SPACE}", None), *listed]
            self.value = chosen if chosen in layers else None
        if self.value is not chosen:
            self.changed.emit(None)
        return None


class Note(Label):
    """A result or an error, as plain text that wraps and can be selected."""

    def __init__(self) -> None:
        super().__init__(visible=False)
        self.native.setTextFormat(Qt.TextFormat.PlainText)
        self.native.setWordWrap(True)
        self.native.setTextInteractionFlags(
            Qt.TextInteractionFlag.TextSelectableByMouse
        )
        policy = self.native.sizePolicy()
        policy.setHorizontalPolicy(QSizePolicy.Policy.Ignored)
        policy.setVerticalPolicy(QSizePolicy.Policy.Preferred)
        self.native.setSizePolicy(policy)

    def say(self, text: str, *, error: bool = False) -> None:
        """Show `text`, or nothing if it is empty."""
        self.value, self.visible = text, bool(text)
        bar = "border-left: 3px solid #e5534b; padding-left: 4px"
        style = f"QLabel {{ {bar} }}" if error else ""
        if style != self.native.styleSheet():  # restyling is slow
            self.native.setStyleSheet(style)


class Fold(Container):
    """A heading that shows or hides what lies under it."""

    def __init__(self, title: str, tooltip: str, *, major: bool = False) -> None:
        self.heading, self.body = PushButton(tooltip=tooltip), stack()
        self._title = title
        super().__init__(widgets=[self.heading, self.body], labels=False)
        _tighten(self)
        self.body.margins = 6, 0, 0, 4
        rule = "border-top: 1px solid rgba(128, 128, 128, 110); border-radius: 0"
        look = f"font-weight: bold; padding: 5px 1px 2px; {rule}" if major else ""
        flat = "text-align: left; background: none; padding: 1px"
        self.heading.native.setStyleSheet(f"QPushButton {{ {flat}; {look} }}")
        self.heading.clicked.connect(self._toggle)
        self.unfold(False)

    def unfold(self, is_open: bool = True) -> None:
        """Open the fold, or close it."""
        self.is_open = self.body.visible = is_open
        self.heading.text = f"{'▾' if is_open else '▸'} {self._title}"

    def _toggle(self) -> None:
        self.unfold(not self.is_open)
        reveal(self)


def reveal(widget: Widget) -> None:
    """Scroll a widget into view, once the layout has made room for it."""
    native = area = widget.native
    while not area.inherits("QScrollArea"):
        area = area.parentWidget()

    def scroll() -> None:
        top = native.mapTo(area.widget(), native.rect().topLeft()).y()
        bar, spare = (
            area.verticalScrollBar(),
            area.viewport().height() - native.height(),
        )
        bar.setValue(min(max(bar.value(), top - spare), top))

    timer = QTimer(native)  # it dies with the widget
    timer.timeout.connect(scroll)
    timer.timeout.connect(timer.deleteLater)
    timer.setSingleShot(True)
    timer.start(30)


def stack(*widgets: Widget) -> Container:
    """Put widgets under each other."""
    return _tighten(Container(widgets=widgets, labels=False))


def row(*widgets: Widget) -> Container:
    """Put widgets beside each other."""
    return _tighten(Container(widgets=widgets, labels=False, layout="horizontal"))


def form(*fields: Widget) -> Container:
    """Put fields under each other, with labels as wide as in every other form."""
    container = _tighten(Container(widgets=fields))

    def widen() -> None:
        for label in container.native.findChildren(QLabel):
            label.setMinimumWidth(max(label.minimumWidth(), _LABEL_WIDTH))

    widen()
    for field in fields:
        field.label_changed.connect(widen)
    return container


def ask_path(parent: Widget, name: str, kinds: dict[str, str]) -> str | None:
    """Ask where to save. `kinds` gives each suffix a title; the first is offered."""
    filters = {f"{title} (*{suffix})": suffix for suffix, title in kinds.items()}
    stem = re.sub(r"[^\w=-]+", "_", name)
    path, chosen = QFileDialog.getSaveFileName(
        parent.native, "Save", stem, ";;".join(filters)
    )
    if path and not path.lower().endswith(tuple(kinds)):
        path += filters.get(chosen, next(iter(kinds)))
    return path or None


def _tighten(container: Container) -> Container:
    container.margins = 0, 0, 0, 0
    container.native.layout().setSpacing(3)
    return container
