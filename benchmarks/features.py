"""Wall time of every feature from a script, on usual and on large input."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import ndimage

import napari_spect as spect


def film(shape):
    """A section on 8-bit film: 50 µm pixels, with fog and grain."""
    section = spect.load_sample("autoradiograph_b").data
    large = ndimage.zoom(section.astype("f4"), np.divide(shape, section.shape), order=1)
    grain = np.random.default_rng(0).standard_normal(shape, "f4")
    return (0.8 * large + 30 + 1.5 * grain).clip(0, 255).astype(np.uint8)


def volume(n):
    """The Hoffman volume on n³ voxels, with its labels and attenuation."""
    sample = spect.load_sample("hoffman_3d")
    picks = np.ix_(*(np.arange(n) * m // n for m in sample.data.shape))
    return spect.prepare_phantom(
        sample.data[picks],
        spacing=256 / n,
        labels=sample.labels[picks],
        attenuation=sample.attenuation[picks],
    )


def tiles(shape, n):
    """About `n` box-shaped labels."""
    side = round(n ** (1 / len(shape)))
    cells = np.ix_(*(np.arange(m) * side // m for m in shape))
    return 1 + np.ravel_multi_index(cells, [side] * len(shape))


def seconds(verb, *args, **options):
    began = time.perf_counter()
    verb(*args, **options)
    return time.perf_counter() - began


def timings(size, folder):
    """Yield (feature, seconds); `size` multiplies each side of the usual input."""
    quiet = {"progress": False}
    plane = spect.load_sample("autoradiograph_b")
    plane = spect.prepare_phantom(plane, pixel_mm=1.75 / size)
    solid = volume(int(64 * size))
    photo = film((int(375 * size**2), int(250 * size**2)))
    lehr = spect.Camera(collimator="LEHR")
    estimate, simulate = spect.estimate_lambda, spect.simulate

    yield (
        "Prepare a film",
        seconds(spect.prepare_phantom, photo, spacing=0.05, pixel_mm=2),
    )
    yield "λ̂ of a volume", seconds(estimate, solid.data)
    yield "λ̂ of a volume, MPL", seconds(estimate, solid.data, method="mpl")
    for n in 8, 1000:
        labels = tiles(solid.data.shape, n)
        yield (
            f"λ̂ of a volume, {n:,} labels",
            seconds(estimate, solid.data, labels=labels),
        )
    yield "Segment a volume", seconds(spect.segment, solid)
    yield "Gibbs sample", seconds(spect.sample_prior, plane.data.shape, 0.05, **quiet)

    flat = simulate(plane, lehr, attenuation=True, rng=0)
    lam = estimate(plane)
    yield "Reconstruct a slice", seconds(spect.reconstruct, flat, lam, **quiet)
    regional = estimate(plane, labels=tiles(plane.data.shape, 1000))
    yield "The same, 1,000 labels", seconds(spect.reconstruct, flat, regional, **quiet)
    yield "Tune λ on a slice", seconds(spect.tune_lambda, plane, lehr, rng=0, **quiet)
    yield "λ from a slice's scan", seconds(spect.lambda_from_scan, flat, **quiet)
    yield "Transfer λ to it", seconds(spect.transfer_lambda, plane, flat, **quiet)

    began = time.perf_counter()
    deep = simulate(solid, lehr, counts=2e7, attenuation=True, rng=0)
    yield "Simulate a volume", time.perf_counter() - began
    yield "Reconstruct it", seconds(spect.reconstruct, deep, estimate(solid), **quiet)
    yield "FBP of it", seconds(spect.fbp, deep)
    yield "λ from its scan", seconds(spect.lambda_from_scan, deep, **quiet)
    for name, thing in {
        "scan.hs": deep,
        "image.hv": solid,
        "image.nii.gz": solid,
    }.items():
        yield f"Write `{name}`", seconds(spect.write, folder / name, thing)
        yield f"Read `{name}`", seconds(spect.read, folder / name)


if __name__ == "__main__":
    sizes = (0.5, 1) if "--quick" in sys.argv else (1, 4)
    with tempfile.TemporaryDirectory() as folder:
        list(timings(0.5, Path(folder)))  # compiles the kernels
        usual, large = (dict(timings(size, Path(folder))) for size in sizes)
    print(f"{__doc__}\n\n| Feature | Usual, s | Large, s |\n| --- | --- | --- |")
    for feature, first in usual.items():
        print(f"| {feature} | {first:.2g} | {large[feature]:.3g} |")
    print()
