"""λ for a scan from a training phantom: the paper's method."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_spect.phantom.prepare import prepare_phantom
from napari_spect.prior.estimate import Estimate
from napari_spect.recon.baselines import osem
from napari_spect.scanner.scan import Scan, require_scan
from napari_spect.study.tune import starting_point
from napari_spect.support.progress import Progress


def transfer_lambda(
    phantom: Any,
    scan: Scan,
    *,
    prior: str = "membrane",
    rng: Any = 0,
    progress: Progress = True,
) -> Estimate:
    """Estimate λ on a phantom at the scan's pixel size and activity level."""
    scan = require_scan(scan)
    if not scan.counts.any():
        raise ValueError(f"{scan.name!r} has no counts. Choose another scan.")
    training = prepare_phantom(phantom, pixel_mm=scan.grid.spacing[-1])
    image = osem(scan, progress=progress).data
    own, level = (np.average(f, weights=f) for f in (training.data, image))
    found = starting_point(replace(training, data=training.data * level / own), prior)
    note = f"Eq. 8 on {training.name!r} at the scan's activity level."
    return replace(found, method="transferred", note=note, grid=scan.grid)
