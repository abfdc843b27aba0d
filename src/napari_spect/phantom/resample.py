"""Move a phantom to a coarser or finer grid, conserving its activity."""

import itertools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from napari_spect.phantom import world
from napari_spect.phantom.image import Grid, Phantom
from napari_spect.support import checks


def resample(phantom: Phantom, spacing: Any) -> Phantom:
    """Return the phantom on a grid of this spacing in mm, centred on its own.

    Each new pixel is the mean over its area, so values keep their units and the
    sum times the pixel area is conserved. It belongs to the object if any part of
    it does, and takes the label that most of that part has.
    """
    old, new = phantom.grid, regrid(phantom.grid, spacing)
    if new is old:
        return phantom
    steps, starts = _steps(old, new)

    def mean(values: np.ndarray) -> np.ndarray:
        return average(values, new.shape, steps, starts)

    mask = mean(phantom.mask.astype(np.float32)) > 0
    labels, attenuation = phantom.labels, phantom.attenuation
    if labels is not None:
        labels = _vote(labels, phantom.mask, mask, steps, starts)
    return replace(
        phantom,
        data=mean(phantom.data),
        grid=new,
        mask=mask,
        labels=labels,
        attenuation=None if attenuation is None else mean(attenuation),
    )


def regrid(grid: Grid, spacing: Any) -> Grid:
    """Return the smallest grid of this spacing that covers `grid`, centred on it."""
    wanted = checks.spacing(spacing, len(grid.shape))
    # An axis of length 1 is no axis: a thicker slice would only dilute it.
    spacing = np.where(np.equal(grid.shape, 1), grid.spacing, wanted)
    if np.allclose(spacing, grid.spacing, rtol=1e-9, atol=0):
        return grid
    lengths = np.multiply(grid.shape, grid.spacing) / spacing
    shape = tuple(math.ceil(length * (1 - 1e-12)) for length in lengths)
    checks.size(f"At {checks.by(wanted)} mm the phantom", shape)

    new = Grid(shape, spacing)
    placement = world.placement_of(grid)
    to_old = np.eye(len(placement.affine))
    axes = list(placement.axes)
    to_old[axes, axes], to_old[axes, -1] = _steps(grid, new)
    return replace(new, placement=replace(placement, affine=placement.affine @ to_old))


def average(
    values: np.ndarray, shape: tuple[int, ...], steps: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    """Return the means of float `values`, zero outside, over a grid of boxes.

    Along each axis, box i is centred on index start + i * step and is one step wide.
    """
    from scipy import sparse

    for axis, (n, step, start) in enumerate(zip(shape, steps, starts, strict=True)):
        if (n, step, start) == (values.shape[axis], 1, 0):
            continue
        width = abs(step)
        low = (start + step * np.arange(n) + (1 - width) / 2)[:, None]
        pixels = np.floor(low).astype(int) + np.arange(math.ceil(width) + 1)
        overlap = np.minimum(low + width, pixels + 1) - np.maximum(low, pixels)
        # A sliver that is only rounding error would add a pixel to the object.
        real = overlap > 1e-9 * min(width, 1)
        real &= (pixels >= 0) & (pixels < values.shape[axis])
        weights = sparse.csr_array(
            (overlap[real] / width, (real.nonzero()[0], pixels[real])),
            shape=(n, values.shape[axis]),
            dtype=values.dtype,
        )
        front = np.moveaxis(values, axis, 0)
        means = weights @ front.reshape(len(front), -1)
        values = np.moveaxis(means.reshape(n, *front.shape[1:]), 0, axis)
    return np.ascontiguousarray(values)


def _steps(old: Grid, new: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Return the new grid's step and first centre as indices of the old one."""
    steps = np.divide(new.spacing, old.spacing)
    return steps, (np.subtract(old.shape, 1) - steps * np.subtract(new.shape, 1)) / 2


def _vote(
    labels: np.ndarray,
    mask: np.ndarray,
    new_mask: np.ndarray,
    steps: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    """Return the commonest label of the object in each new pixel.

    Up to three points per axis vote, so the cost is the same for any number of labels.
    """
    from scipy import ndimage

    points = []
    for old, new, step, start in zip(
        labels.shape, new_mask.shape, steps, starts, strict=True
    ):
        k = min(math.ceil(step), 3)
        offsets = sorted((np.arange(k) + 0.5) / k - 0.5, key=abs)  # the centre first
        at = start + step * np.add.outer(offsets, np.arange(new))
        points.append(np.floor(at + 0.5).astype(int).clip(0, old - 1))
    picks = [np.ix_(*pick) for pick in itertools.product(*points)]
    votes = np.stack([labels[pick] for pick in picks])
    valid = np.stack([mask[pick] for pick in picks])
    tally = np.stack([((votes == v) & valid).sum(0, dtype=np.uint8) for v in votes])
    winners = np.take_along_axis(votes, tally.argmax(0)[None], 0)[0]

    # Where the object only grazes a pixel, no point hits it: ask the nearest pixel.
    missed = ~valid.any(0)
    grazed = new_mask & missed
    if grazed.any() and not missed.all():
        nearest = ndimage.distance_transform_edt(
            missed, return_distances=False, return_indices=True
        )
        winners[grazed] = winners[tuple(nearest[:, grazed])]
    return winners
