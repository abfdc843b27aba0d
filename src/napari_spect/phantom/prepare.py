"""Turn any image into a phantom: activity, and the object that it lies in."""

from dataclasses import replace
from typing import Any

import numpy as np

from napari_spect.phantom.align import as_labels, as_mask, fits
from napari_spect.phantom.attenuation import as_attenuation
from napari_spect.phantom.background import find_background, support
from napari_spect.phantom.image import Grid, Image, Phantom
from napari_spect.phantom.layers import Plane, as_image, is_layer
from napari_spect.phantom.resample import regrid, resample
from napari_spect.phantom.shapes import fill_shapes, is_shapes
from napari_spect.support import checks


def prepare_phantom(
    image: Any,
    *,
    spacing: Any = None,
    pixel_mm: Any = None,
    mask: Any = None,
    background: float | str = "auto",
    invert: bool = False,
    labels: Any = None,
    attenuation: Any = None,
    plane: Plane = None,
    frame: int | None = None,
) -> Phantom:
    """Find the object in an image, subtract its background and resample it.

    An image whose background is exactly zero, or that has none, keeps its values,
    and its object is the pixels above zero. Fog, an offset or NaN around the object
    is subtracted and left out. A Phantom gets only the options that are given.

    Parameters
    ----------
    image : array, Image, Phantom or layer
        Of shape (y, x) or (z, y, x). It is never changed.
    spacing : float or sequence of float, optional
        The image's pixel size in mm. By default that of the layer, or else 1.
    pixel_mm : float or sequence of float, optional
        Resample to this pixel size, conserving activity.
    mask : array, Labels layer or Shapes layer, optional
        An array or Labels layer is the object, pixel for pixel; if it covers the
        whole image there is no background. Shapes enclose the part of the image in
        which to keep the object that is found.
    background : "auto" or float
        The level to subtract, in the image's values.
    invert : bool
        Whether activity is dark on light, as on film.
    labels : int array or Labels layer, optional
        Regions for a per-label prior.
    attenuation : array, Image or layer, optional
        In 1/cm. Like `mask` and `labels`, a layer is aligned in world coordinates,
        and an array has the shape of the image or of the result.
    plane, frame : optional
        One slice of a volume, and one volume of a series: see `as_image`.

    Returns
    -------
    Phantom

    Examples
    --------
    >>> film = np.pad(np.full((20, 20), 70.0), 10, constant_values=30)
    >>> phantom = prepare_phantom(film, spacing=0.5, pixel_mm=1)
    >>> phantom.background, int(phantom.mask.sum()), float(phantom.data.max())
    (30.0, 100, 40.0)
    """
    level = None
    if isinstance(background, str):
        checks.choice("background", background, ["auto"])
    else:
        level = checks.number("background", background)
    source = as_image(image, spacing=spacing, plane=plane, frame=frame)
    grid = source.grid
    if pixel_mm is not None:
        lengths = np.ravel(pixel_mm).tolist()
        grid = regrid(grid, [checks.number("pixel_mm", mm, above=0) for mm in lengths])

    given = {"mask": mask, "labels": labels, "attenuation": attenuation}
    late = {
        key: given.pop(key)
        for key, thing in list(given.items())
        if thing is not None and _suits(thing, grid, source.grid)
    }
    if not isinstance(image, Phantom):
        phantom = _separate(source, given.pop("mask", None), level, invert)
    else:
        phantom = image if source is image else _part(image, source, plane)
        if level is not None or invert:
            again = _separate(source, given.pop("mask", None), level, invert)
            phantom = replace(
                again, labels=phantom.labels, attenuation=phantom.attenuation
            )
    phantom = _attach(phantom, **given)
    if pixel_mm is not None:
        phantom = resample(phantom, pixel_mm)
    return _attach(phantom, **late)


def _suits(thing: Any, new: Grid, old: Grid) -> bool:
    """Tell whether a mask, labels or a map were made for the resampled grid."""
    if is_shapes(thing):
        return False
    shape = np.shape(
        thing.data if is_layer(thing) or isinstance(thing, Image) else thing
    )
    return fits(shape, new) and not fits(shape, old)


def _attach(
    phantom: Phantom, mask: Any = None, labels: Any = None, attenuation: Any = None
) -> Phantom:
    """Return the phantom with a new mask, labels or attenuation map."""
    grid = phantom.grid
    if mask is not None:
        if is_shapes(mask):
            inside = phantom.mask & fill_shapes(mask, grid)
        else:
            inside = as_mask(mask, grid)
        phantom = _checked(replace(phantom, data=phantom.data * inside, mask=inside))
    if labels is not None:
        phantom = replace(phantom, labels=as_labels(labels, grid))
    if attenuation is not None:
        phantom = replace(phantom, attenuation=as_attenuation(attenuation, grid))
    return phantom


def _part(phantom: Phantom, source: Image, plane: Plane) -> Phantom:
    """Return the phantom on the grid of `source`, which is all or one slice of it."""

    def cut(values: Any) -> Any:
        if values is None:
            return None
        return as_image(Image(values, phantom.grid), plane=plane).data.copy()

    fields = ("data", "mask", "labels", "attenuation")
    parts = {field: cut(getattr(phantom, field)) for field in fields}
    return _checked(replace(phantom, grid=source.grid, **parts))


def _separate(source: Image, mask: Any, level: float | None, invert: bool) -> Phantom:
    """Split an image into the object's activity and the background."""
    name, grid = source.name, source.grid
    outline = fill_shapes(mask, grid) if is_shapes(mask) else None
    chosen = as_mask(mask, grid) if mask is not None and outline is None else None
    data = source.data.astype(np.float64, order="C")
    missing = _blank_missing(data, name) if source.data.dtype.kind == "f" else None

    # Inverted film is measured down from its lightest value. A rim of zeros stays.
    white = 0.0
    if invert:
        film = data[support(data)]
        white = film.max()
        np.subtract(white, film, out=film)
        level = None if level is None else white - level

    whole = any(given is not None and given.all() for given in (chosen, outline))
    level, inside = _threshold(data, name, level, whole=whole, invert=invert)
    if missing is not None:
        _check_missing(missing, inside, chosen, name)
        inside &= ~missing
    if outline is not None:
        inside = (
            outline if whole and missing is None and not level else inside & outline
        )
    if chosen is not None:
        inside = chosen

    data -= level
    np.maximum(data, 0, out=data)
    data *= inside
    level = white - level if invert else level
    return _checked(Phantom(data, grid, name, mask=inside, background=float(level)))


def _threshold(
    data: np.ndarray, name: str, level: float | None, *, whole: bool, invert: bool
) -> tuple[float, np.ndarray]:
    """Return the level to subtract, and the pixels that stand above it."""
    found = None if whole else find_background(data)
    if level is not None:
        # Half of the fog lies above its own level, and is still no object.
        if found and found.contrast > 0 and found.holds(level):
            return level, found.object_in(data) & (data > level)
        return level, data > level
    if found and found.contrast < 0:
        remedy = (
            "is bright on a dark background already. Leave invert off"
            if invert
            else f"is dark on a light background of {found.level:.4g}. For film, set "
            "invert=True; if the light part is activity, set background=0"
        )
        raise ValueError(f"{name!r} {remedy}.")
    if found:
        return found.level, found.object_in(data)
    low = data.min()
    if low < 0 and (whole or np.mean(data < 0) > np.mean(data == 0)):
        if data.max() <= 0:
            raise ValueError(
                f"{name!r} has no value above zero, and no object that stands out. "
                "Give its background level, or set invert=True."
            )
        # An offset with no background to measure it in. Lifting leaves E as it is.
        return float(low), np.ones(data.shape, bool)
    return 0.0, data > 0


def _blank_missing(data: np.ndarray, name: str) -> np.ndarray | None:
    """Set NaN to zero, in place, and return where it was. Refuse infinities."""
    if np.isfinite(data).all():
        return None
    if infinite := np.count_nonzero(np.isinf(data)):
        raise ValueError(
            f"{name!r} holds {infinite:,} infinite values. Replace them with finite "
            "ones, or with NaN outside the object."
        )
    missing = np.isnan(data)
    if missing.all():
        raise ValueError(f"{name!r} is NaN everywhere. Give an image with activity.")
    data[missing] = 0
    return missing


def _check_missing(
    missing: np.ndarray, found: np.ndarray, chosen: np.ndarray | None, name: str
) -> None:
    """Refuse NaN that is a hole in the data, not the way the outside is marked."""
    from scipy import ndimage

    within = tuple(slice(1, -1) if n > 2 else slice(None) for n in missing.shape)
    if chosen is not None:
        holes = missing & chosen
    elif (
        100 * (missing.sum() - missing[within].sum())
        > missing.size - missing[within].size
    ):
        return  # it lies along the edge, so ventricles are marked with it too
    else:
        holes = missing & ndimage.binary_dilation(found & ~missing)
    if holes.any():
        first = tuple(map(int, np.unravel_index(holes.argmax(), holes.shape)))
        raise ValueError(
            f"{name!r} holds NaN inside the object, first at {first}. Fill those "
            "pixels in, or give a mask that leaves them out."
        )


def _checked(phantom: Phantom) -> Phantom:
    if not phantom.data.any():
        raise ValueError(
            f"{phantom.name!r} has no activity: the object is empty, or all zero "
            f"above a background of {phantom.background:g}. Choose another image or "
            "slice, a lower background, or a mask that covers the object."
        )
    return phantom
