import numpy as np
import pytest
from reference import distance

import napari_spect as spect

Y, X = np.indices((48, 56)) - np.array([20, 30])[:, None, None]
BLOB = 5 * np.maximum(1 - (Y**2 + X**2) / 15**2, 0) ** 2


def test_one_subset_is_mlem():
    camera = spect.Camera(views=20, collimator="LEHR")
    scan = spect.simulate(BLOB, camera, spacing=4, scatter_fraction=0.2, rng=0)
    h, s = scan.projector, scan.sensitivity
    seen = h.adjoint(np.ones(scan.counts.shape))
    f = np.full(BLOB.shape, scan.counts.sum() / (s * seen.sum()))
    for _ in range(5):
        f *= h.adjoint(scan.counts / (s * h.forward(f) + scan.background)) / seen
    assert distance(spect.osem(scan, iterations=5, subsets=1, fwhm_mm=0).data, f) < 1e-4


@pytest.mark.parametrize(
    "orbit", [{}, {"arc_deg": 180}, {"arc_deg": 270, "views": 97}, {"bin_mm": 3}]
)
def test_fbp_and_osem_recover_a_smooth_object(orbit):
    scan = spect.simulate(
        BLOB, spect.Camera(**orbit), counts=1e11, spacing=(4, 3.5), rng=0
    )
    assert distance(spect.fbp(scan, fwhm_mm=0).data, BLOB) < 0.02
    assert distance(spect.osem(scan, fwhm_mm=0).data, BLOB) < 0.02


def test_fbp_corrects_attenuation_to_first_order():
    scan = spect.simulate(
        BLOB, counts=1e9, spacing=4, attenuation=0.15 * (BLOB > 0), rng=0
    )
    assert distance(spect.fbp(scan, fwhm_mm=0).data, BLOB) < 0.1


def test_a_faint_part_of_the_body_is_inside_its_outline():
    disc, rods = np.hypot(Y, X) < 17, np.hypot(Y, abs(X) - 8) < 3
    f = np.array([1.0 * disc] * 6 + [0.08 * disc + rods] * 4 + [0 * disc] * 2)
    scan = spect.simulate(f, spacing=4, attenuation=0.154 * (f > 0), counts=5e6, rng=0)
    found = spect.uniform_attenuation(scan).data > 0
    assert np.sum(found[8] != disc) < 0.15 * disc.sum()
    assert not found[-1].any()


def test_the_outline_of_a_body_is_found_and_filled():
    body = np.hypot(Y, X) < 17
    f = body * (np.hypot(Y - 5, X) > 4) + 5.0 * (np.hypot(Y + 6, X - 4) < 3)
    scan = spect.simulate(f, spacing=4, attenuation=0.154 * body, rng=0)
    mu = spect.uniform_attenuation(scan).data
    assert mu.max() == pytest.approx(0.154, abs=1e-3)
    assert np.sum((mu > 0) != body) < 0.08 * body.sum()
