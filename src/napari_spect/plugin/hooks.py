"""The samples, reader and writers that ``napari.yaml`` names."""

from collections.abc import Callable
from functools import partial
from typing import Any

import napari_spect as spect
from napari_spect.plugin.layer_data import RESULT, ROLE, LayerData, layer_data

_GEOMETRY = "name scale translate rotate shear affine units multiscale rgb".split()  # noqa: SIM905


def _sample(name: str) -> list[LayerData]:
    return layer_data(spect.load_sample(name))[::-1]  # the last one becomes active


autoradiograph_a = partial(_sample, "autoradiograph_a")
autoradiograph_b = partial(_sample, "autoradiograph_b")
autoradiograph_c = partial(_sample, "autoradiograph_c")
hoffman = partial(_sample, "hoffman")
hoffman_3d = partial(_sample, "hoffman_3d")


def get_reader(path: str | list[str]) -> Callable[..., list[LayerData]] | None:
    """Offer to read Interfile, DICOM and NIfTI."""
    from napari_spect.io.files import can_read

    return _read if can_read(path) else None


def _read(path: str | list[str]) -> list[LayerData]:
    return layer_data(spect.read(path))


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """Save a sinogram's whole scan, or else the layer's values and pixel size."""
    from napari.layers import Image

    metadata = attributes.get("metadata", {})
    if metadata.get(ROLE) == "scan":
        spect.write(path, metadata[RESULT])
    else:
        geometry = {key: attributes[key] for key in _GEOMETRY if key in attributes}
        spect.write(path, Image(data, **{"rgb": False, **geometry}))
    return [path]
