"""STIR and medcon, the real programs, on either side of our files."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from napari_spect import Camera, Grid, Image, Projector, Scan, read, write

needs_medcon = pytest.mark.skipif(not shutil.which("medcon"), reason="needs medcon")


def letter_l():
    phantom = np.zeros((8, 48, 48))
    phantom[1:4, 12:34, 13:19] = phantom[1:4, 28:34, 19:28] = 1
    phantom[4:6, 12:18, 13:19] = 2
    return phantom


def scan_of(phantom, **camera):
    camera = Camera(**{"views": 32, "bins": 48, "radius_mm": 200} | camera)
    counts = Projector(camera, phantom.shape, 4.0).forward(phantom)
    return Scan(counts=counts, camera=camera, grid=Grid(phantom.shape, 4.0))


@pytest.mark.parametrize("clockwise", [False, True])
@pytest.mark.parametrize("start_deg", [0, 67.5])
def test_stir_reconstructs_our_scan_unflipped(stir, tmp_path, start_deg, clockwise):
    phantom = letter_l()
    scan = scan_of(phantom, start_deg=start_deg, clockwise=clockwise)
    scan = replace(scan, attenuation=phantom * 0.12, name="a [1] := ${b}; c\\")
    image = stir.reconstruct(tmp_path, scan)
    assert image.spacing == pytest.approx((4, 4, 4))
    assert np.corrcoef(image.data.ravel(), phantom.ravel())[0, 1] > 0.97


def test_stir_refuses_uneven_angles_rather_than_misreading(stir, tmp_path):
    write(tmp_path / "a.hs", scan_of(letter_l(), angles_deg=(0, 10, 90, 100)))
    with pytest.raises(RuntimeError, match="extent of rotation"):
        stir.run(tmp_path, "stir_math", "-s", "copy", "a.hs")


def test_a_contoured_scan_survives_a_copy_by_stir(stir, tmp_path):
    radii = tuple(150.0 + np.arange(32))
    scan = scan_of(letter_l(), start_deg=30, clockwise=True, radius_mm=radii)
    write(tmp_path / "é a.hs", scan)
    stir.run(tmp_path, "stir_math", "-s", "copy", "é a.hs")
    copy = read(tmp_path / "copy.hs")
    np.testing.assert_allclose(copy.counts, scan.counts, rtol=1e-6)
    np.testing.assert_allclose(copy.camera.angles, scan.camera.angles, atol=1e-3)
    assert copy.camera.radius_mm == radii


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "f4", "f8"])
def test_an_image_survives_a_copy_by_stir(stir, tmp_path, dtype):
    data = (np.arange(60).reshape(3, 4, 5) * 1.1).astype(dtype)
    write(tmp_path / "a.hv", Image(data, Grid(data.shape, (5, 3, 2))))
    stir.run(tmp_path, "stir_math", "copy", "a.hv")
    copy = read(tmp_path / "copy.hv")
    np.testing.assert_allclose(copy.data, data, rtol=1e-6)
    assert copy.spacing == (5, 3, 2)


def medcon(path, *options):
    command = ["medcon", "-f", path.name, *options, "-c", "intf", "-o", "out", "-w"]
    subprocess.run(command, cwd=path.parent, check=True, capture_output=True)
    return read(path.with_name("out.h33"))


@needs_medcon
@pytest.mark.parametrize("direction", ["CW", "CC"])
@pytest.mark.parametrize("heads", [1, 2])
def test_medcons_copy_of_a_dicom_scan_has_its_geometry(tomo, direction, heads):
    counts = np.arange(2 * heads * 6 * 8 * 8).reshape(2, heads, 6, 8, 8)[::-1]
    path = tomo(
        counts,
        [{"CenterOfRotationOffset": 1.5}] * heads,
        {"StartAngle": 40, "RotationDirection": direction, "RadialPosition": 200},
        limits=[(126, 154), (110, 126)],
    )
    direct, copy = read(path), medcon(path)
    assert copy.camera == direct.camera
    for ours, theirs in zip(direct.windows, copy.windows, strict=True):
        np.testing.assert_array_equal(ours.counts, theirs.counts)


@needs_medcon
@pytest.mark.parametrize(
    "options", [(), ("-qs",), ("-qs", "-b16"), ("-big",), ("-one",)]
)
def test_medcons_copy_of_our_volume(tmp_path, options):
    data = np.arange(60, dtype="f4").reshape(3, 4, 5) / 4
    write(tmp_path / "a.hv", Image(data, Grid(data.shape, (4, 2, 2))))
    if options == ("-one",):
        command = ["medcon", "-f", "a.hv", "-one", "-c", "intf", "-o", "out"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        copy = read(tmp_path / "out.i33")
    else:
        copy = medcon(tmp_path / "a.hv", *options)
    np.testing.assert_allclose(copy.data, data, atol=1e-3)
    assert copy.spacing == (4, 2, 2)
