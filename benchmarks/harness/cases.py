"""The phantoms and scans that sections share, and their form for each peer."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

import napari_spect as spect

VOLUME_COUNTS = 5e6


def sample(name, quick):
    """A sample phantom; for a quick run, with a quarter of the pixels each way."""
    phantom = spect.load_sample(name)
    coarse = 4 * phantom.spacing[-1]
    return spect.prepare_phantom(phantom, pixel_mm=coarse) if quick else phantom


def scanner(physics, quick, counts=732_000, **camera):
    """`simulate`'s options: an ideal camera, or attenuation and LEHR blur."""
    camera = {"views": 32 if quick else 128} | camera
    return {
        "camera": spect.Camera(collimator="LEHR" if physics else None, **camera),
        "attenuation": physics,
        "counts": counts / 64 if quick else counts,
    }


def head(shape):
    """The Hoffman volume and its attenuation, stretched to a (z, y, x) shape."""
    phantom = spect.load_sample("hoffman_3d")
    zoom = np.divide(shape, phantom.data.shape)
    arrays = phantom.data, phantom.attenuation
    return [ndimage.zoom(a, zoom, np.float32, order=1) for a in arrays]


def squared(volume):
    """Pad the slices to squares, which is what the peers take."""
    margins = (max(volume.shape[1:]) - np.array(volume.shape[1:])) // 2
    return np.pad(volume, [(0, 0), *((m, m) for m in margins)])


def few_views(camera, at_least):
    """Some evenly spread views of a circular orbit: their slice, and their camera."""
    n = next(n for n in range(at_least, camera.views + 1) if camera.views % n == 0)
    picks = slice(camera.views // n // 3, None, camera.views // n)
    return picks, replace(camera, views=n, start_deg=camera.angles[picks][0])


def for_pytomography(camera, image, spacing, mu):
    return {
        "image": squared(image),
        "mu": squared(mu),
        "spacing": np.broadcast_to(spacing, 3),
        "angles": camera.angles,
        "radii": np.broadcast_to(camera.radius_mm, camera.views),
        **vars(camera.blur),
    }


def for_stir(scan, image):
    mirrored = np.ascontiguousarray(scan.attenuation[..., ::-1], np.float32)
    return {
        "files": {
            "scan.hs": scan,
            "image.hv": spect.Image(image, scan.grid),
            "mu.hv": spect.Image(mirrored, scan.grid),
        },
        "model": {"dimensions": image.ndim, **vars(scan.camera.blur)},
    }


def beta(lam, scan):
    """The membrane's weight for images in counts."""
    return 2 * lam / scan.sensitivity**2
