"""The exported prior: its text from theory, and the real peers' images from it."""

import os
import re
import subprocess
import sys
import types
from dataclasses import replace

import numpy as np
import pytest
from reference import distance, membrane, relative_difference

import napari_spect as spect
from napari_spect import Camera, Estimate, Grid, Scan, peer_settings

PYTOMOGRAPHY = """
import numpy as np, torch
from pytomography.algorithms import OSMAPOSL
from pytomography.likelihoods import PoissonLogLikelihood
from pytomography.metadata.SPECT import SPECTObjectMeta, SPECTProjMeta
from pytomography.projectors.SPECT import SPECTSystemMatrix

given = np.load("given.npz")
(dz, _, dx), (_, nz, n) = given["spacing"] / 10, given["counts"].shape
image_meta = SPECTObjectMeta([dx, dx, dz], (n, n, nz))
scan_meta = SPECTProjMeta((n, nz), [dx, dz], given["angles"])
counts = torch.tensor(given["counts"].transpose(0, 2, 1), dtype=torch.float32)
images = []
for text in given["texts"]:
    exec(str(text))
    system = SPECTSystemMatrix([], [], image_meta, scan_meta)
    solver = OSMAPOSL(PoissonLogLikelihood(system, counts), prior=prior)
    images.append(solver(int(given["updates"])).numpy().T)
np.save("images.npy", images)
"""
UPDATES = 50


def blank_scan(shape=(4, 6, 6), spacing=4.0, **rest):
    camera = Camera(views=3, bins=6)
    counts = np.ones((3, *shape[:-2], 6))
    rest = {"sensitivity": 20.0} | rest
    return Scan(counts=counts, camera=camera, grid=Grid(shape, spacing), **rest)


def parsed(lam, scan, peer, monkeypatch):
    """β, the weights over the (z, y, x) neighbourhood, and the other settings."""
    text = peer_settings(lam, scan, peer)
    if peer == "STIR":
        keys = dict(re.findall(r"^ *([^;\n]+) := (.+)$", text, re.MULTILINE))
        weights = np.array(re.findall(r"[\d.]+", keys.pop("weights")), float)
        return float(keys.pop("penalisation factor")), weights.reshape(3, 3, 3), keys
    priors = types.SimpleNamespace(
        NeighbourWeight=object, QuadraticPrior=dict, RelativeDifferencePrior=dict
    )
    monkeypatch.setitem(sys.modules, "pytomography.priors", priors)
    exec(text, names := {})
    keys = names["prior"]
    weight = keys.pop("weight")
    weights = [weight((x - 1, y - 1, z - 1)) for z, y, x in np.ndindex(3, 3, 3)]
    return keys.pop("beta"), np.reshape(weights, (3, 3, 3)), keys


def peers_energy(image, weights, potential):
    """Both peers sum over each voxel's neighbours, and so meet every pair twice."""
    padded = np.pad(image.reshape(-1, *image.shape[-2:]), 1, constant_values=np.nan)
    own = padded[1:-1, 1:-1, 1:-1]
    others = np.lib.stride_tricks.sliding_window_view(padded, own.shape)
    return np.nansum(weights[..., None, None, None] * potential(own, others))


@pytest.mark.parametrize("peer", ["STIR", "PyTomography"])
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((4, 6, 5), (4, 4, 4)), ((4, 6, 5), (2, 3, 5)), ((6, 5), (4, 2))],
)
def test_the_membrane_costs_the_same_in_the_peers_units(
    peer, shape, spacing, monkeypatch
):
    f = np.random.default_rng(0).random(shape)
    beta, weights, _ = parsed(0.3, blank_scan(shape, spacing), peer, monkeypatch)
    theirs = beta * peers_energy(20 * f, weights, lambda a, b: (a - b) ** 2 / 4)
    assert theirs == pytest.approx(0.3 * membrane(spacing)(f)[0], rel=1e-6)


@pytest.mark.parametrize(
    ("peer", "gamma"), [("STIR", "gamma value"), ("PyTomography", "gamma")]
)
def test_the_relative_difference_costs_the_same(peer, gamma, monkeypatch):
    f, lam = np.random.default_rng(0).random((4, 6, 6)), Estimate(value=3, prior="rdp")
    beta, weights, keys = parsed(lam, blank_scan(), peer, monkeypatch)

    def potential(a, b):
        return (a - b) ** 2 / (a + b + float(keys[gamma]) * abs(a - b)) / 2

    theirs = beta * peers_energy(20 * f, weights, potential)
    assert theirs == pytest.approx(3 * relative_difference(f)[0], rel=1e-6)


@pytest.mark.parametrize("shape", [(6, 6), (1, 6, 6)])
def test_one_slice_has_no_neighbours_along_z(shape, monkeypatch):
    scan = blank_scan(shape, (1, 4, 4)[-len(shape) :])
    _, weights, _ = parsed(1, scan, "STIR", monkeypatch)
    assert weights[1].tolist() == [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    assert not weights[::2].any()


@pytest.mark.parametrize("peer", ["stir", "pytomography"])
def test_the_text_gives_the_factor_and_none_of_the_users_words(peer):
    name = "x\nimport os := 1"
    text = peer_settings(Estimate(value=1, name=name), blank_scan(name=name), peer)
    assert "image is 20 times" in text
    assert text == peer_settings(1, blank_scan(), peer)


def test_what_a_peer_cannot_express_is_refused():
    scan, phantom = blank_scan(), spect.load_sample("hoffman")
    for lam, message in [
        (Estimate(value=1, prior="thin_plate"), "no thin_plate"),
        (spect.estimate_lambda(phantom, labels=phantom.labels), "per label"),
        (np.inf, "finite"),
        (-1, "0 or more"),
    ]:
        with pytest.raises(ValueError, match=message):
            peer_settings(lam, scan, "STIR")
    with pytest.raises(ValueError, match="Did you mean 'STIR'"):
        peer_settings(1, scan, "stirr")
    with pytest.raises(ValueError, match="not a scan"):
        peer_settings(1, scan.counts, "STIR")


def run_stir(request, folder, scan, texts):
    stir = request.getfixturevalue("stir")
    options = {"subsets": 1, "updates": UPDATES}
    return [stir.reconstruct(folder, scan, prior=t, **options).data for t in texts]


def run_pytomography(request, folder, scan, texts):
    python = os.environ.get("NAPARI_SPECT_PYTOMOGRAPHY")
    if not python:
        pytest.skip("NAPARI_SPECT_PYTOMOGRAPHY does not name PyTomography's Python")
    counts, spacing = scan.counts, (4, *scan.grid.spacing)[-3:]
    if counts.ndim == 2:  # it takes no fewer than two slices
        counts = np.stack([counts, counts], axis=1)
    given = {"counts": counts, "spacing": spacing, "angles": scan.camera.angles}
    np.savez(folder / "given.npz", texts=texts, updates=UPDATES, **given)
    env = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([python, "-c", PYTOMOGRAPHY], cwd=folder, env=env, check=True)
    images = np.load(folder / "images.npy")
    return images[:, 0] if scan.counts.ndim == 2 else images


@pytest.mark.parametrize(
    ("peer", "run"), [("STIR", run_stir), ("PyTomography", run_pytomography)]
)
@pytest.mark.parametrize(
    ("prior", "lam", "spacing"),
    [
        ("membrane", 6000, (8, 4, 4)),
        ("membrane", 6000, (4, 4)),
        ("rdp", 240, (4, 4, 4)),
    ],
)
def test_the_peer_converges_to_our_image(
    peer, run, prior, lam, spacing, request, tmp_path
):
    y, x = np.mgrid[-11.5:12, -11.5:12]
    disc, spot = np.hypot(y, x) < 8, np.hypot(y - 2, x + 3) < 3
    volume = 0.01 * np.array([disc, disc + 2 * spot, disc + 2 * spot, 2 * disc - spot])
    phantom = volume if len(spacing) == 3 else volume[1]
    camera = Camera(views=23, start_deg=5, bins=24, radius_mm=200)
    scan = spect.simulate(
        phantom, camera, counts=8e5 * phantom.sum() / 100, spacing=spacing, rng=0
    )
    assert scan.sensitivity > 100
    estimate = Estimate(value=lam, prior=prior)
    ours = spect.reconstruct(scan, estimate, tolerance=5e-4).data * scan.sensitivity
    lams = (replace(estimate, value=factor * lam) for factor in (0.5, 1, 2))
    texts = [peer_settings(each, scan, peer) for each in lams]
    images = run(request, tmp_path, scan, texts)
    half, same, twice = (distance(np.squeeze(image), ours) for image in images)
    print(f"{peer}, {prior}, {spacing}: {half:.2%}, {same:.2%}, {twice:.2%}")
    # The projectors interpolate differently, which leaves about 2 % on this grid.
    assert same < min(half, twice) / 3
