"""The two widgets: every step in one dock, and the estimate on its own."""

from typing import Any

from magicgui.widgets import Container, PushButton
from qtpy.QtCore import QEvent, QObject, Qt, QTimer
from qtpy.QtWidgets import QFrame, QScrollArea, QSizePolicy

from napari_spect.plugin.job import warm_up
from napari_spect.plugin.widgets import kinds
from napari_spect.plugin.widgets.estimate_step import EstimateStep
from napari_spect.plugin.widgets.fields import row, stack
from napari_spect.plugin.widgets.phantom_step import PhantomStep
from napari_spect.plugin.widgets.reconstruct_step import ReconstructStep
from napari_spect.plugin.widgets.runner import Runner
from napari_spect.plugin.widgets.scan_step import ScanStep
from napari_spect.plugin.widgets.simulate_step import SimulateStep
from napari_spect.plugin.widgets.step import Step
from napari_spect.plugin.widgets.study_step import StudyStep

_WIDTH = 340


class EstimateWidget(Container):
    """Estimate λ from the active image."""

    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(labels=False)
        # Layers are told apart by identity, which a proxy does not keep.
        self.viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)
        self.runner = Runner(self.viewer)
        self.phantom = PhantomStep(self.runner)
        self.estimate = EstimateStep(self.runner, self.phantom)
        self.steps = self._make_steps()
        self._refreshing = False
        self._lay_out()

        layers = self.viewer.layers
        for event in "inserted", "removed", "reordered", "renamed":
            getattr(layers.events, event).connect(self._list_layers)
        layers.selection.events.active.connect(self._follow)
        layers.selection.events.changed.connect(self._refresh)
        self.runner.changed.connect(self._refresh)
        for step in self.steps:
            step.changed.connect(self._refresh)
        self.native.destroyed.connect(self.runner.stop_thread)
        self.native.installEventFilter(_OnClose(self.native, self.runner))

        self._list_layers()
        for layer in *filter(self._is_obvious, layers), layers.selection.active:
            self._activate(layer)

    def _make_steps(self) -> list[Step]:
        self.phantom.fold.unfold()
        self.estimate.fold.unfold()
        return [self.phantom, self.estimate]

    def _lay_out(self) -> None:
        self._body = stack(*(step.fold for step in self.steps))
        self._body.native.layout().addStretch(1)
        self.scroll = QScrollArea()
        self.scroll.setWidget(self._body.native)
        self.scroll.setWidgetResizable(True)
        self.scroll.setFrameShape(QFrame.Shape.NoFrame)
        self.scroll.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.reset_button = PushButton(
            text="Reset defaults", tooltip="Give every option its default. Layers stay."
        )
        self.reset_button.clicked.connect(self._reset)
        self._footer = row(self.runner.widget, self.reset_button)
        self._footer.native.setFixedHeight(28)
        for part in self.scroll, self._footer.native:
            self.native.layout().addWidget(part)
        self.margins = 4, 2, 2, 4
        self.min_width = _WIDTH
        policy = QSizePolicy.Policy
        self.native.setSizePolicy(policy.Preferred, policy.Expanding)

    @staticmethod
    def _is_obvious(layer: Any) -> bool:
        """Tell the layers to start with if the active one is not of use."""
        return kinds.is_source(layer) or kinds.is_scan(layer)

    def _list_layers(self) -> None:
        for step in self.steps:
            step.list_layers()
        self._refresh()

    def _follow(self) -> None:
        self._list_layers()  # a new layer becomes active before it is announced
        self._activate(self.viewer.layers.selection.active)

    def _activate(self, layer: Any) -> None:
        if layer in self.viewer.layers:
            for step in self.steps:
                step.activated(layer)

    def _refresh(self) -> None:
        if self._refreshing:  # a step has filled in one of its own fields
            return
        self._refreshing = True
        try:
            for step in self.steps:
                step.refresh()
            self.reset_button.visible = not self.runner.busy
        finally:
            self._refreshing = False

    def _reset(self) -> None:
        for step in self.steps:
            step.reset()
        self._refresh()


class Dock(EstimateWidget):
    """From a phantom or a measured scan to λ, a reconstruction and its error."""

    def _make_steps(self) -> list[Step]:
        self.scan = ScanStep(self.runner, self.phantom)
        self.simulate = SimulateStep(self.runner, self.phantom, self.scan)
        self.reconstruct = ReconstructStep(self.runner, self.estimate, self.scan)
        self.study = StudyStep(self.runner, self.estimate, self.simulate)
        self.estimate.scanning = self.simulate.scanning
        self.simulate.fold.unfold()
        self.reconstruct.fold.unfold()
        self._measured = False
        QTimer.singleShot(0, warm_up)  # once the dock is built
        later = [self.simulate, self.scan, self.reconstruct, self.study]
        return [*super()._make_steps(), *later]

    def _activate(self, layer: Any) -> None:
        """Open the steps for a measured scan, or those for a phantom."""
        super()._activate(layer)
        measured = kinds.is_scan(layer) and not kinds.is_simulated(layer)
        if measured != self._measured and (measured or kinds.is_source(layer)):
            self._measured = measured
            for step in self.phantom, self.estimate, self.simulate:
                step.fold.unfold(not measured)
            if measured:  # it stays open, since the next image may be the scan's CT
                self.scan.fold.unfold()


class _OnClose(QObject):
    """Cancels the running task when napari takes the widget out of its window."""

    def __init__(self, parent: QObject, runner: Runner) -> None:
        super().__init__(parent)
        self._runner = runner

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.ParentChange and watched.parent() is None:
            self._runner.cancel()
        return False
