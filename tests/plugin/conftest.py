import os

import numpy as np
import pytest

import napari_spect as spect
from napari_spect.plugin.display import why_no_window
from napari_spect.plugin.launcher import DOCK

PATIENCE_MS = 180_000  # the first run compiles the kernels


@pytest.fixture(scope="session")
def display():
    """Comes before every Qt fixture, since Qt aborts where it finds no display."""
    if reason := why_no_window():
        if os.environ.get("CI"):
            pytest.fail(f"Window tests must run in CI, but {reason}")
        pytest.skip(f"No window can be opened: {reason}")


@pytest.fixture(scope="module")
def window(display, request):
    """One real viewer for a whole module, as opening one takes seconds."""
    request.getfixturevalue("qapp")
    import napari

    viewer = napari.Viewer()
    viewer.window.resize(1366, 768)
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(window):
    yield window
    window.layers.clear()


@pytest.fixture
def dock(viewer, qtbot):
    frame, widget = viewer.window.add_plugin_dock_widget(*DOCK)
    yield widget
    if frame.name in viewer.window.dock_widgets:
        viewer.window.remove_dock_widget(frame)
    widget.native.deleteLater()


@pytest.fixture
def press(dock, qtbot):
    """Click actions with the mouse, wait for each, and return the last one's note."""
    from qtpy.QtCore import Qt

    def press(*actions, wait=True):
        for action in actions:
            assert action.button.enabled, action.button.text
            qtbot.mouseClick(action.button.native, Qt.MouseButton.LeftButton)
            if wait:
                qtbot.waitUntil(lambda: not dock.runner.busy, timeout=PATIENCE_MS)
        return actions[-1].note.value

    return press


@pytest.fixture
def repeat(viewer, qapp):
    """Run the Python that an action copies, and return its variables."""

    def repeat(action):
        action.python.native.click()
        variables = {"viewer": viewer}
        exec(qapp.clipboard().text(), variables)
        return variables

    return repeat


@pytest.fixture
def save_as(monkeypatch, tmp_path):
    """Answer the next file dialog with this name."""

    def save_as(name):
        from qtpy.QtWidgets import QFileDialog

        answer = str(tmp_path / name), ""
        monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *args: answer)
        return tmp_path / name

    return save_as


@pytest.fixture
def model():
    """A viewer without a window."""
    from napari.components import ViewerModel

    return ViewerModel()


@pytest.fixture(scope="session")
def small():
    """A textured 32 x 32 brain at 7 mm, with labels and attenuation."""
    return spect.prepare_phantom(spect.load_sample("autoradiograph_b"), pixel_mm=7)


@pytest.fixture(scope="session")
def measured(small):
    """A scan in counts, as a camera gives it: no sensitivity, no collimator."""
    counts = spect.simulate(small, spect.Camera(views=32, bins=32), rng=1).counts
    camera = spect.Camera(views=32, radius_mm=150)
    return spect.as_scan(np.stack([counts] * 3, axis=1), camera, spacing=7)
