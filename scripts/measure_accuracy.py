"""Print the tables of docs/labels.md and docs/studies.md.

python scripts/measure_accuracy.py
"""

from dataclasses import replace

import numpy as np
from scipy import ndimage

import napari_spect as spect

HOFFMAN = spect.load_sample("hoffman")


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def textured(grain):
    noise = np.random.default_rng(0).standard_normal(HOFFMAN.data.shape)
    noise = ndimage.gaussian_filter(noise, grain)
    return replace(HOFFMAN, data=HOFFMAN.data * (1 + 0.1 * noise / noise.std()))


def labels():
    row(
        "Phantom",
        "Exact labels",
        "Trained and used one pixel off",
        "Used one pixel off",
    )
    for name, phantom in {
        "`hoffman`": HOFFMAN,
        "with 10 % texture, smoothed over a pixel": textured(1),
        "with 10 % white noise as texture": textured(0),
        "`autoradiograph_a`": spect.load_sample("autoradiograph_a"),
    }.items():
        shifted = np.roll(phantom.labels, 1, axis=1)
        moved = spect.Image(np.roll(phantom.data, 1, axis=1), phantom.grid)
        estimates = [
            spect.estimate_lambda(phantom),
            spect.estimate_lambda(phantom, labels=True),
            spect.estimate_lambda(phantom, labels=shifted),
            spect.estimate_lambda(moved, labels=shifted),
        ]
        scans = [spect.simulate(phantom, rng=seed) for seed in range(10)]
        plain, *errors = (
            np.mean([spect.rmse(spect.reconstruct(s, lam), phantom) for s in scans])
            for lam in estimates
        )
        row(name, *(f"{error / plain:.2f}" for error in errors))


def scaling():
    row("Phantom", "Pixel size", '`edges="smooth"`', '`edges="sharp"`')
    smooth = replace(HOFFMAN, data=ndimage.gaussian_filter(HOFFMAN.data, 4))
    for name, phantom in {
        "`hoffman`, blurred by σ = 4 pixels": smooth,
        "`hoffman`": HOFFMAN,
        "`autoradiograph_a`": spect.load_sample("autoradiograph_a"),
    }.items():
        phantom = spect.Image(phantom.data, phantom.grid)
        for factor in 0.5, 2, 4:
            mm = factor * phantom.spacing[0]
            afresh = spect.estimate_lambda(phantom, pixel_mm=mm).value
            start = spect.estimate_lambda(phantom)
            rules = (start.rescaled(pixel_mm=mm, edges=e) for e in ("smooth", "sharp"))
            row(name, f"x {factor}", *(f"{e.value / afresh:.2f}" for e in rules))


def tuning():
    row("Prior", "Camera", "Eq. 8", "`tune_lambda`")
    for prior in "membrane", "thin_plate", "rdp":
        for collimator in None, "LEHR":
            closed, tuned = [], []
            for name in "hoffman", "autoradiograph_a", "autoradiograph_b":
                for counts in 1.5e5, 7.32e5, 5e6:
                    given = spect.load_sample(name), spect.Camera(collimator=collimator)
                    options = {"counts": counts, "prior": prior, "progress": False}
                    options["attenuation"] = bool(collimator)
                    lam = spect.tune_lambda(*given, rng=0, **options)
                    lams = list(lam.value * 2.0 ** np.arange(-2, 3))
                    if prior != "rdp":
                        eq_8 = spect.estimate_lambda(given[0], prior=prior).value
                        lams += [eq_8] * (not lams[0] < eq_8 < lams[-1])
                    study = spect.sweep(
                        *given, lams=lams, realizations=8, rng=1, **options
                    )
                    tuned.append(study.excess(lam))
                    closed.append(study.excess(study.estimate))
            worst = "" if prior == "rdp" else f"{100 * np.max(closed):.1f} %"
            camera = "LEHR, attenuation" if collimator else "ideal"
            row(prior, camera, worst, f"{100 * np.max(tuned):.2f} %")


if __name__ == "__main__":
    for table in labels, scaling, tuning:
        table()
        print()
