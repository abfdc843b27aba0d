"""PyTomography's projector. Its arrays are (x, y, z) and its lengths cm."""

import numpy as np
import torch
from meter import serve, timed
from pytomography import set_device
from pytomography.metadata.SPECT import SPECTObjectMeta, SPECTProjMeta, SPECTPSFMeta
from pytomography.projectors.SPECT import SPECTSystemMatrix
from pytomography.transforms.SPECT import SPECTAttenuationTransform, SPECTPSFTransform


def tensor(array):
    return torch.tensor(np.ascontiguousarray(array, np.float32))


def project(image, mu, spacing, angles, radii, slope, sigma0_mm, repeats):
    """Project a square (z, y, x) image, and back project the result."""
    set_device("cpu")
    (nz, _, n), (dz, _, dx) = image.shape, np.divide(spacing, 10)
    system = SPECTSystemMatrix(
        [
            SPECTAttenuationTransform(tensor(mu.T)),
            SPECTPSFTransform(SPECTPSFMeta((slope, sigma0_mm / 10))),
        ],
        [],
        SPECTObjectMeta([dx, dx, dz], (n, n, nz)),
        SPECTProjMeta((n, nz), [dx, dz], angles, radii / 10),
    )
    f = tensor(image.T)
    with torch.inference_mode():
        g, forward = timed(lambda: system.forward(f), repeats)
        b, back = timed(lambda: system.backward(g), repeats)
    return {
        "projections": g.numpy().transpose(0, 2, 1),
        "image": b.numpy().T,
        "seconds": np.array([forward, back]),
    }


if __name__ == "__main__":
    serve(project)
