"""Which layers suit which field."""

from typing import Any

from napari.layers import Image, Labels, Shapes

from napari_spect.plugin.layer_data import RESULT, role_of


def is_source(layer: Any) -> bool:
    """Tell an image that the user brought from one that a step made."""
    return isinstance(layer, Image) and role_of(layer) in (None, "activity")


def is_activity(layer: Any) -> bool:
    """Tell whether a layer can be a phantom."""
    return is_source(layer) or role_of(layer) == "reconstruction"


def is_map(layer: Any) -> bool:
    """Tell whether a layer can hold attenuation or a CT."""
    return is_source(layer) or role_of(layer) == "attenuation"


def is_labels(layer: Any) -> bool:
    """Tell whether a layer can give regions."""
    return isinstance(layer, Labels)


def is_mask(layer: Any) -> bool:
    """Tell whether a layer can give the object."""
    return isinstance(layer, Labels | Shapes)


def is_scan(layer: Any) -> bool:
    """Tell whether a layer holds a Scan."""
    return layer is not None and role_of(layer) == "scan"


def is_simulated(layer: Any) -> bool:
    """Tell whether a scan reconstructs in a phantom's units rather than in counts."""
    return is_scan(layer) and layer.metadata[RESULT].sensitivity != 1
