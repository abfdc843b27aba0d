"""Every prior's gradient is that of the energy with which it is estimated."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from napari_spect import Grid
from napari_spect.prior.model import PRIORS, get_prior


@pytest.mark.parametrize("name", PRIORS)
@given(st.lists(st.integers(1, 12), min_size=2, max_size=3), st.booleans())
def test_the_gradient_matches_the_energy(name, shape, regional):
    rng, prior = np.random.default_rng(0), get_prior(name)
    grid = Grid(tuple(shape), rng.uniform(1, 3, len(shape)))
    f, direction = rng.uniform(1, 2, shape), rng.standard_normal(shape)
    cliques = prior.cliques(grid)
    lams = [
        rng.random(c.members(f)[0].shape) if regional and prior.degree == 2 else 0.7
        for c in cliques
    ]

    def energy(f):
        pairs = zip(cliques, lams, strict=True)
        return sum((lam * prior.energies(c, f)).sum() for c, lam in pairs)

    stack = np.stack([0 * f, f]).astype(np.float32).reshape(2, *(1, *shape)[-3:])
    gradient = np.full_like(stack, np.nan)
    prior.penalty(grid, lams).gradient(stack, gradient)
    slope = (energy(f + 1e-6 * direction) - energy(f - 1e-6 * direction)) / 2e-6
    assert np.vdot(gradient[1], direction) == pytest.approx(slope, abs=1e-3)
    assert not gradient[0].any()
    assert energy(3 * f) == pytest.approx(3**prior.degree * energy(f))
