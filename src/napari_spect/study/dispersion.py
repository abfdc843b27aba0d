"""How noisy a scan's counts really are, which scaled or weighted counts do not say."""

import math

import numpy as np

from napari_spect.scanner.scan import Scan

_DIFFERENCE = np.array([1, -6, 15, -20, 15, -6, 1], np.float32)  # from view to view
_VIEWS_PER_SAMPLE = 3.17  # the sum of that filter's squared autocorrelations
_DOUBT = 3.0  # standard errors within which counts are taken at face value


def dispersion(scan: Scan) -> float:
    """Return the counts' variance over their mean: 1 unless they show otherwise.

    No part of an object moves faster across the detector than its rim. So once the
    bins are blurred by more than the rim's step, what still changes abruptly from view
    to view is noise. This needs no model of attenuation, blur or scatter.
    """
    from scipy import ndimage

    views, bins = scan.camera.views, scan.counts.shape[-1]
    runs, step = _even_runs(scan.camera.angles)
    if not runs.any():
        return 1.0
    counts = scan.counts.reshape(views, -1, bins).astype(np.float32)
    unit = counts.max()
    counts /= unit
    sigma = max(1.2 * _reach(counts) * step, 1.0)
    lags = np.arange(-math.ceil(4 * sigma), math.ceil(4 * sigma) + 1)
    blur = np.exp(-0.5 * (lags / sigma) ** 2)

    def filtered(power: int) -> np.ndarray:
        along = ndimage.correlate1d(counts, blur**power, axis=2, mode="constant")
        return ndimage.correlate1d(along, _DIFFERENCE**power, axis=0)[3:-3][runs]

    found, expected = filtered(1) ** 2, filtered(2)
    power, poisson = found.sum(axis=(1, 2)), expected.sum(axis=(1, 2))
    # A change of head or a lost frame is a jump, but no noise.
    calm = power <= 8 * np.median(power / (poisson + 1e-30)) * poisson
    if not poisson[calm].any():
        return 1.0
    ratio = max(power[calm].sum() / poisson[calm].sum(), 1e-7) * float(unit)
    places = poisson.sum(dtype=float) ** 2 / np.square(expected).sum(dtype=float)
    samples = places / (_VIEWS_PER_SAMPLE * math.sqrt(2 * math.pi) * sigma)
    return float(ratio) if abs(math.log(ratio)) > _DOUBT * (2 / samples) ** 0.5 else 1.0


def _even_runs(angles_deg: np.ndarray) -> tuple[np.ndarray, float]:
    """Which runs of views are evenly spaced, and their step in radians."""
    steps = abs((np.diff(angles_deg) + 180) % 360 - 180)
    if len(angles_deg) < 2 * len(_DIFFERENCE):
        return np.zeros(0, bool), 0.0
    step = np.median(steps)
    even = abs(steps - step) <= 0.02 * step
    runs = np.lib.stride_tricks.sliding_window_view(even, len(_DIFFERENCE) - 1)
    return runs.all(axis=1), math.radians(step)


def _reach(counts: np.ndarray) -> float:
    """How many bins from the detector's middle nearly all counts lie."""
    profile = counts.sum(axis=(0, 1), dtype=float)
    ends = np.searchsorted(profile.cumsum() / profile.sum(), [0.005, 0.995])
    return float(abs(ends - (len(profile) - 1) / 2).max())
