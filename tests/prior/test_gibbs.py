from itertools import product

import numpy as np
import pytest
import reference
from scipy import stats

import napari_spect as spect


@pytest.mark.parametrize(("shape", "levels"), [((2, 2), 3), ((2, 1, 3), 2)])
def test_samples_follow_the_exact_distribution(shape, levels):
    lam, n, rng = 0.4, 3000, np.random.default_rng(0)
    states = list(product(range(levels), repeat=np.prod(shape)))
    energy = reference.membrane([1] * len(shape))
    odds = np.exp([-lam * energy(np.reshape(s, shape))[0] for s in states])
    seen = dict.fromkeys(states, 0)
    for _ in range(n):
        image = spect.sample_prior(
            shape, lam, levels=levels, sweeps=20, rng=rng, progress=False
        )
        seen[tuple(image.ravel())] += 1
    assert stats.chisquare(list(seen.values()), n * odds / odds.sum()).pvalue > 0.001


def test_a_seed_repeats_a_sample():
    first, again = (spect.sample_prior((9, 7), 0.01, rng=3) for _ in range(2))
    assert np.array_equal(first, again)
    assert 0 <= first.min() < first.max() < 32


def test_the_closed_loop_recovers_lambda():
    table = spect.closed_loop(samples=12, rng=0)
    # An independent sampler's biases, which have a standard error of 0.45.
    gap = table["bias_percent"] - [10.4, 1.8, -0.9, -0.7, -0.5]
    assert (abs(gap) < 3.5 * np.hypot(table["bias_se"], 0.45)).all()
    assert table["std_percent"].mean() == pytest.approx(
        100 * np.sqrt(2 / 64**2), rel=0.25
    )
