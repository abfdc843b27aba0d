"""Regenerate docs/images/dock*.png by driving the dock on the samples.

Run it where a window can open:  python scripts/make_screenshots.py
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import napari
import numpy as np
from PIL import Image
from qtpy.QtCore import QEventLoop, QTimer

import napari_spect as spect
from napari_spect.plugin.launcher import DOCK

FOLDER = Path(__file__).parents[1] / "docs" / "images"


def wait(ms):
    loop = QEventLoop()
    QTimer.singleShot(ms, loop.quit)
    loop.exec()


def press(dock, *actions):
    for action in actions:
        action.button.native.click()
        while dock.runner.busy:
            wait(20)


def main_job(viewer, dock):
    viewer.open_sample("napari-spect", "hoffman")
    press(dock, dock.estimate.run, dock.simulate.run, dock.reconstruct.run)


def film(viewer, dock):
    section = np.kron(spect.load_sample("autoradiograph_a").data, np.ones((8, 8)))
    fog = np.random.default_rng(0).normal(35, 2, section.shape)
    grey = (200 * section / section.max() + fog).astype(np.uint8)
    viewer.add_image(grey, name="film", scale=(220, 220), units="um")
    dock.phantom.options.unfold()
    press(dock, dock.phantom.show_mask, dock.estimate.run)


def labels(viewer, dock):
    viewer.open_sample("napari-spect", "autoradiograph_b")
    dock.estimate.labels.value = viewer.layers["autoradiograph_b labels"]
    press(dock, dock.estimate.run, dock.simulate.run, dock.reconstruct.run)
    dock.phantom.fold.unfold(False)
    dock.simulate.fold.unfold(False)


def scan(viewer, dock):
    """A simulated scan, stripped of what a camera's file would not hold."""
    phantom = spect.load_sample("autoradiograph_c")
    camera = spect.Camera(views=120, bins=128, radius_mm=150, collimator="LEHR")
    counts = spect.simulate(phantom, camera, rng=0).counts
    measured = spect.as_scan(counts, camera, spacing=phantom.spacing[0])
    with tempfile.TemporaryDirectory() as folder:
        spect.write(Path(folder) / "brain.hs", replace(measured, name="brain"))
        viewer.open(Path(folder) / "brain.hs", plugin="napari-spect")
    dock.scan.orbit.unfold()
    press(dock, dock.scan.find, dock.reconstruct.run)


def sweep(viewer, dock):
    viewer.open_sample("napari-spect", "autoradiograph_b")
    for step in dock.steps:
        step.fold.unfold(step is dock.study)
    dock.study.baselines.value = True
    press(dock, dock.study.run)


SCENES = {
    "dock": (main_job, "dark"),
    "dock_phantom": (film, "dark"),
    "dock_labels": (labels, "light"),
    "dock_scan": (scan, "dark"),
    "dock_sweep": (sweep, "dark"),
}

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, (scene, theme) in SCENES.items():
        viewer = napari.Viewer()
        viewer.theme = theme
        viewer.window.resize(1366, 768)
        _, dock = viewer.window.add_plugin_dock_widget(*DOCK)
        wait(200)
        scene(viewer, dock)
        viewer.reset_view()
        wait(500)
        pixels = viewer.window.screenshot(canvas_only=False, flash=False)
        picture = Image.fromarray(pixels[..., :3])
        small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2)
        small.save(FOLDER / f"{name}.png", optimize=True)
        viewer.close()
