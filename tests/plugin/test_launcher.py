import subprocess
import sys

import numpy as np
import pytest
from skimage.io import imsave

import napari_spect as spect
from napari_spect.plugin import launcher
from napari_spect.plugin.display import why_no_window
from napari_spect.plugin.pixel_size import working_pixel_mm

# Opens the window, starts a long sweep, and quits in the middle of it.
QUIT_DURING_A_RUN = """
import napari
from qtpy.QtCore import QTimer
from napari_spect.plugin.launcher import main

def interrupt():
    viewer = napari.current_viewer()
    [dock] = viewer.window.dock_widgets.values()
    dock.study.draws.value = 10_000
    dock.study.run.button.native.click()
    print(dock.phantom.image.value.name, dock.runner.busy)
    QTimer.singleShot(300, viewer.close)

run = napari.run
napari.run = lambda: (QTimer.singleShot(0, interrupt), run())
raise SystemExit(main(["autoradiograph_a"]))
"""


def test_the_main_job_runs_where_there_is_no_window(monkeypatch, capsys):
    monkeypatch.setenv("QT_QPA_PLATFORM", "offscreen")
    assert why_no_window()
    assert launcher.main([]) == 0
    phantom = spect.load_sample("hoffman")
    lam = spect.estimate_lambda(phantom)
    rmse = spect.rmse(spect.reconstruct(spect.simulate(phantom, rng=0), lam), phantom)
    out, err = capsys.readouterr()
    assert f"{lam.value:.6g}" in out and f"RMSE     {rmse:.4g}" in out
    assert "without a window" in err


def test_a_large_picture_is_resampled(tmp_path, small, capsys):
    film = np.kron(small.data / small.data.max() * 200, np.ones((20, 20))) + 30
    imsave(tmp_path / "film é.png", film.astype("u1"))
    assert launcher.main([str(tmp_path / "film é.png"), "--no-gui"]) == 0
    assert "film é, 128 x 128 at 5 x 5 mm, background 30" in capsys.readouterr().out


def test_a_scan_gets_its_own_lambda(tmp_path, measured, capsys):
    spect.write(tmp_path / "scan.hs", measured)
    assert launcher.main([str(tmp_path / "scan.hs"), "--no-gui"]) == 0
    assert f"{spect.lambda_from_scan(measured).value:.6g}" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["missing.png", "text.png", "text.hs", "text.nii"])
def test_errors_are_one_line(tmp_path, capsys, name):
    if name.startswith("text"):
        (tmp_path / name).write_text("not an image")
    assert launcher.main([str(tmp_path / name)]) == 1
    [line] = capsys.readouterr().err.splitlines()
    assert name in line


def test_quitting_during_a_run_harms_nothing(display):
    command = [sys.executable, "-c", QUIT_DURING_A_RUN]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=180)
    assert (ended.returncode, ended.stdout) == (0, "autoradiograph_a True\n")
    assert "Traceback" not in ended.stderr


def test_only_large_images_are_resampled_and_sections_stay_apart():
    assert working_pixel_mm((256, 256, 256), (1, 1, 1)) is None
    assert working_pixel_mm((4000, 6000), (0.02, 0.02)) == 0.94
    assert working_pixel_mm((3, 4000, 6000), (0.02, 0.02, 0.02)) == (0.02, 0.94, 0.94)
