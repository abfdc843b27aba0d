"""λ from a scan alone, by tuning on a stand-in for its object."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_spect.phantom.image import Phantom
from napari_spect.prior.estimate import Estimate
from napari_spect.recon.baselines import osem
from napari_spect.scanner.scan import Scan, require_scan
from napari_spect.study.trials import Trial
from napari_spect.study.tune import starting_point, tune
from napari_spect.support.progress import Progress, reporter


def lambda_from_scan(
    scan: Scan, *, prior: str = "membrane", rng: Any = 0, progress: Progress = True
) -> Estimate:
    """Estimate the λ of least RMSE from a scan, with no phantom."""
    scan = require_scan(scan)
    if not scan.counts.any():
        raise ValueError(f"{scan.name!r} has no counts. Choose another scan.")
    image = osem(scan, progress=False).data
    mask = image > 0.2 * np.average(image, weights=image)
    pilot = Phantom(image * mask, scan.grid, scan.name, mask=mask)
    mean = scan.sensitivity * scan.projector.forward(pilot.data) + scan.background
    trial = Trial(pilot, scan.with_counts(np.maximum(mean, 0)))
    with reporter(progress, "Finding λ") as report:
        found = tune(trial, starting_point(pilot, prior), rng, report)
    return replace(found, method="from scan", note="Tuned on a pilot image.")
