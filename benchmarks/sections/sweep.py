"""The paper's sweep, against a sparse matrix with L-BFGS-B"""

import numpy as np
from harness import cases, truth
from harness.launch import CORES, at_once, both_ways, call
from harness.report import accuracy, quantity, speed_ups

import napari_spect as spect

DRAWS = 2  # that the baseline is timed on


def run(quick):
    phantom, draws = cases.sample("autoradiograph_a", quick), 2 if quick else 40
    for name, physics, aim in ("ideal", False, 30), ("with physics", True, 50):
        scanner = cases.scanner(physics, quick)
        options = scanner | {"realizations": draws, "rng": 0}
        ours = both_ways("spect", "sweep", phantom=phantom, **options)
        found = truth.sweep_distances(phantom, **options)
        lams = ours[0]["lams"][::-1]
        scan = spect.simulate(phantom, rng=0, **scanner)
        moved = max(truth.true_map(scan, lam)[1] for lam in lams)
        one, many = baseline(phantom, scan, lams)

        name = f"{len(found)} reconstructions, {name}"
        alone = one["set_up"] + one["solve"] * draws / DRAWS
        shared = np.mean([r["set_up"] + r["solve"] * draws / CORES for r in many], 0)
        seconds = [run["seconds"] for run in ours]
        yield from speed_ups(name, seconds, [alone, shared], 15, aim)
        yield accuracy(f"{name}: our furthest from its true MAP", max(found), 1)
        yield accuracy(f"{name}: the baseline's furthest", one["worst"], 1)
        yield accuracy(f"{name}: L-BFGS-B moves our true MAPs by at most", moved)
        yield (
            f"{name}: the baseline takes {one['passes'] / DRAWS / len(lams):.1f} "
            f"passes an image, and {quantity(one['set_up'][0], 's')} for its matrix."
        )
    yield (
        f"The baseline is timed on {DRAWS} draws and scaled; for wall time, on one "
        "process to a core. Set-up is included once on both sides."
    )
    yield (
        "Baseline: float32 CSR matrices for H and H', all views and pixels, two bins "
        "a pixel or a blur to 2.5 σ. Five MLEM passes start L-BFGS-B, which goes from "
        "the largest λ to the smallest, and is stopped as soon as it is within 1 %."
    )
    yield (
        "Each is judged against the true MAP of its own system model. For ours that is "
        f"our solver at a tolerance of {truth.TIGHT:.2%}, which L-BFGS-B checks on "
        "one draw. The baseline's counts are drawn through its own matrix."
    )


def baseline(phantom, scan, lams):
    """Its run alone, and its runs on every core at once."""
    camera = scan.camera
    geometry = {
        "shape": scan.grid.shape,
        "pixel_mm": camera.bin_mm,
        "angles": camera.angles,
        "bins": camera.bins,
        "radius_mm": camera.radius_mm,
        "mu": scan.attenuation,
        "blur": camera.blur and (camera.blur.slope, camera.blur.sigma0_mm),
    }
    shared = {"geometry": geometry, "betas": cases.beta(lams, scan)}
    image = scan.sensitivity * phantom.data
    jobs = [shared | {"image": image, "seed": seed} for seed in range(DRAWS)]
    draws, truths = zip(*at_once("scipy", "true_maps", jobs), strict=True)
    one = call("scipy", "sweep", draws=draws, truths=truths, **shared)
    each = [
        shared | {"draws": [draws[k % DRAWS]], "truths": [truths[k % DRAWS]]}
        for k in range(CORES)
    ]
    return one, at_once("scipy", "sweep", each)
