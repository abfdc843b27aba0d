"""Make the files in sample_data/ from the MNI ICBM152 2009a tissue maps.

    uv run --with nilearn scripts/make_samples.py

Every random draw is seeded, so a second run writes the same arrays.
"""

from importlib import resources
from pathlib import Path

import nibabel
import numpy as np
from scipy import ndimage
from skimage import measure

FOLDER = Path(__file__).parents[1] / "sample_data"
GREY, WHITE, CSF = 1, 2, 3
SOFT_TISSUE, SKULL = 0.154, 0.26  # 1/cm at 140 keV; the skull is not all compact bone
MARGIN = 30  # mm of room around the maps, for the skull and the scalp
ORIGIN = np.array([72, 134, 98]) + MARGIN  # the index of MNI (z, y, x) = (0, 0, 0)
CENTRE_Y, CENTRE_Z = -17, 5  # MNI coordinates of the middle of the head


def load(kind):
    """Return a map as (z, y, x) at 1 mm, scaled to a maximum of 1."""
    name = f"mni_icbm152_{kind}_tal_nlin_sym_09a_converted.nii.gz"
    image = nibabel.load(resources.files("nilearn") / "datasets" / "data" / name)
    values = image.get_fdata(dtype=np.float32).T
    return np.pad(values / values.max(), MARGIN)


def head(grey, white):
    """Return the signed distance in mm from a smooth envelope of the brain."""
    near = ndimage.distance_transform_edt(grey + white < 0.5) <= 10
    depth = ndimage.distance_transform_edt(ndimage.binary_fill_holes(near))
    inside = depth > 10  # a closing, which bridges the sulci
    distance = ndimage.distance_transform_edt(~inside)
    distance -= ndimage.distance_transform_edt(inside)
    return ndimage.gaussian_filter(distance.astype(np.float32), 2)


def transverse(z, pixel_mm):
    """Return the MNI coordinates of slices at heights z, with the nose up."""
    offsets = (np.arange(128) - 63.5) * pixel_mm
    points = np.meshgrid(z, CENTRE_Y - offsets, offsets, indexing="ij")
    return np.squeeze(points)


def sagittal(x, pixel_mm):
    """Return the MNI coordinates of a slice at x, with the nose to the left."""
    offsets = (np.arange(128) - 63.5) * pixel_mm
    points = np.meshgrid(CENTRE_Z - offsets, CENTRE_Y - offsets, x, indexing="ij")
    return np.squeeze(points)


def cut(volume, points):
    indices = [axis + origin for axis, origin in zip(points, ORIGIN, strict=True)]
    return ndimage.map_coordinates(volume, indices, order=1, mode="nearest")


def texture(shape, width, rng):
    """Return Gaussian noise of unit variance, smoothed over `width` pixels."""
    noise = ndimage.gaussian_filter(rng.standard_normal(shape, np.float32), width)
    return noise / noise.std()


def anatomy(maps, points):
    """Return the grey fraction of the tissue, the labels and the attenuation."""
    grey, white, distance = (cut(volume, points) for volume in maps)
    fluid = 1 - grey - white
    labels = 1 + np.argmax([grey, white, 1.5 * fluid], axis=0)  # keep the sulci open
    labels[(labels == CSF) & (distance > 0)] = 0
    # Outwards from the brain: 3 mm of fluid, 6 of skull and 5 of scalp.
    profile = [SOFT_TISSUE, SKULL, SKULL, SOFT_TISSUE, SOFT_TISSUE, 0]
    attenuation = np.interp(distance, [2, 4, 8, 10, 13, 15], profile).round(3)
    return grey / np.maximum(grey + white, 1e-6), labels, attenuation


def save(name, activity, labels, attenuation, pixel_mm):
    np.savez_compressed(
        FOLDER / f"{name}.npz",
        activity=activity.astype(np.uint8),
        labels=labels.astype(np.uint8),
        attenuation=attenuation.astype(np.float32),
        spacing=np.full(activity.ndim, pixel_mm),
    )


def hoffman(name, maps, points, pixel_mm):
    _, labels, attenuation = anatomy(maps, points)
    # A physical phantom is cut from plates, which hold no specks or hairlines.
    for _ in range(3):
        votes = [ndimage.gaussian_filter((labels == k) * 1.0, 0.8) for k in range(4)]
        labels = np.argmax(votes, axis=0)
        parts = measure.label(labels, background=-1, connectivity=1)
        specks = np.bincount(parts.ravel())[parts] < 20
        nearest = ndimage.distance_transform_edt(specks, return_indices=True)[1]
        labels = labels[tuple(nearest)]
    activity = np.select([labels == GREY, labels == WHITE], [4, 1])
    save(name, activity, labels, attenuation, pixel_mm)


def autoradiograph(name, maps, points, pixel_mm, *, grey, white, grain, rng):
    """Save 8-bit film: `grey` and `white` are the uptake of the two tissues."""
    fraction, labels, attenuation = anatomy(maps, points)
    # An average of 152 brains blurs the grey-white border, which one brain has sharp.
    fraction = 1 / (1 + np.exp(-9 * (fraction - 0.5)))
    tissue = np.isin(labels, (GREY, WHITE))
    uptake = white + (grey - white) * fraction
    uptake *= np.sqrt(ndimage.gaussian_filter(tissue * 1.0, 0.6))  # partial volume
    uptake *= 1 + grain * texture(uptake.shape, 0.55, rng)
    save(name, uptake.round().clip(1, 255) * tissue, labels, attenuation, pixel_mm)


def main():
    rng = np.random.default_rng(152)
    grey, white = load("gm"), load("wm")
    maps = grey, white, head(grey, white)
    regional = texture(grey.shape, 7, rng)

    points = sagittal(22, 1.75)
    flow = 150 * (1 + 0.1 * cut(regional, points))
    autoradiograph(
        "autoradiograph_a", maps, points, 1.75, grey=flow, white=45, grain=0.09, rng=rng
    )
    for name, z in [("autoradiograph_b", 6), ("autoradiograph_c", 11)]:
        points = transverse(z, 1.75)
        # Like benzodiazepine receptors: densest at the back, sparse in deep nuclei.
        depth = -cut(maps[2], points)
        density = 165 * (1 + 0.07 * cut(regional, points) - 0.002 * points[1])
        density *= np.interp(depth, [25, 45], [1, 0.55])
        autoradiograph(
            name, maps, points, 1.75, grey=density, white=25, grain=0.04, rng=rng
        )
    hoffman("hoffman", maps, transverse(8, 1.75), 1.75)
    hoffman("hoffman_3d", maps, transverse(np.arange(-44, 84, 2), 2.0), 2.0)


if __name__ == "__main__":
    main()
