"""Passes to within 1 % of the true MAP image"""

from harness import cases, truth
from harness.report import Row, accuracy

import napari_spect as spect

# The sample, with physics or not, the counts, and multiples of λ̂
CASES = {
    "2-D, ideal": ("hoffman", False, 732_000, (1, 2, 4, 8, 16)),
    "2-D, with physics": ("hoffman", True, 732_000, (1, 2, 4, 8, 16)),
    "3-D, with physics": ("hoffman_3d", True, cases.VOLUME_COUNTS, (1, 4, 16)),
}


def run(quick):
    for name, (sample, physics, counts, factors) in CASES.items():
        phantom = cases.sample(sample, quick)
        scan = spect.simulate(phantom, rng=0, **cases.scanner(physics, quick, counts))
        lam = spect.estimate_lambda(phantom).value
        histories, moves = [], []
        for factor in factors:
            image, moved = truth.true_map(scan, factor * lam)
            histories.append(truth.distances(scan, factor * lam, image))
            moves.append(moved)
        needed = [truth.passes_to(0.01, history) for history in histories]
        taken = [len(history) for history in histories]
        work = f"{name}, at {_listed(factors)} λ̂"
        yield Row(f"{work}: to 1 %", max(needed), "passes", 20, 8, _listed(needed))
        yield Row(f"{name}: until it stops", max(taken), "passes", ours=_listed(taken))
        yield accuracy(f"{name}: furthest at the end", max(h[-1] for h in histories), 1)
        yield accuracy(f"{name}: L-BFGS-B moves the true MAP by at most", max(moves))
    yield (
        "A pass is one forward and one back projection of all views. Working out H'1 "
        "costs half a pass more, once for each projector."
    )
    yield (
        "The Hoffman slice with 732K counts, and the volume with "
        f"{cases.VOLUME_COUNTS / 1e6:g}M. Every λ starts from a uniform image."
    )
    yield truth.NOTE


def _listed(values):
    return ", ".join(map(str, values))
