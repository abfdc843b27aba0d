"""Attenuation for a scan that comes without a map."""

from dataclasses import replace

import numpy as np

from napari_spect.phantom.attenuation import attenuation_from_ct
from napari_spect.phantom.image import Image
from napari_spect.recon.baselines import osem
from napari_spect.scanner.scan import Scan, require_scan
from napari_spect.support import checks


def uniform_attenuation(scan: Scan, *, mu_per_cm: float | None = None) -> Image:
    """Fill the body's outline, as the scan shows it, with one coefficient.

    The outline is that of a quick, smooth reconstruction, with its holes filled.
    It misses parts of the body that hold no activity.

    Parameters
    ----------
    scan : Scan
    mu_per_cm : float, optional
        By default water's, at the scan's photopeak.

    Returns
    -------
    Image
        In 1/cm, on the scan's grid. Pass it to `Scan.with_attenuation`.
    """
    from scipy import ndimage
    from skimage.filters import threshold_otsu

    scan = require_scan(scan)
    if mu_per_cm is None:
        water = attenuation_from_ct(np.zeros((2, 2)), energy_kev=scan.energy_kev)
        mu_per_cm = float(water.data[0, 0])
    mu_per_cm = checks.number("mu_per_cm", mu_per_cm, above=0)
    plain = replace(
        scan, attenuation=None, camera=replace(scan.camera, collimator=None)
    )
    width = 3 * min(scan.grid.spacing[-2:])
    image = osem(plain, iterations=2, fwhm_mm=width, progress=False).data
    # The root keeps hot spots from drawing the threshold up into the body.
    rough = image > threshold_otsu(np.sqrt(image).ravel()) ** 2
    if not rough.any():
        raise ValueError(
            f"{scan.name!r} shows no body. Give an attenuation map instead."
        )
    slices = (image > 0.5 * np.median(image[rough])).reshape(-1, *image.shape[-2:])
    body = np.array([ndimage.binary_fill_holes(s) for s in slices]).reshape(image.shape)
    return Image(np.float32(mu_per_cm) * body, scan.grid, f"{scan.name} attenuation")
