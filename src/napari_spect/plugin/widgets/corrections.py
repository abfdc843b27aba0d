"""The scatter and attenuation to give a scan."""

from typing import Any

from napari_spect.plugin.call import Call
from napari_spect.plugin.widgets import kinds
from napari_spect.plugin.widgets.fields import Choice, LayerChoice, Number

KEPT, NONE = "as the scan has it", "none"
UNIFORM, MAP, CT = "uniform in the body", "a layer in 1/cm", "a CT layer in HU"
_SCATTER = {KEPT: None, "triple window": "tew", "dual window": "dew"}


class Corrections:
    """Their `fields`, and the calls that they stand for."""

    def __init__(self, viewer: Any) -> None:
        self.scatter = Choice(
            "Scatter", _SCATTER, "Estimate scatter from the scan's side energy windows."
        )
        self.k = Number(
            "Scatter factor k",
            None,
            "Scatter in the photopeak per count in the lower window.",
            blank="from the widths",
        )
        self.attenuation = Choice(
            "Attenuation",
            [KEPT, NONE, UNIFORM, MAP, CT],
            "Where the attenuation map comes from. Uniform fills the outline that the "
            "scan shows.",
        )
        self.mu = Number(
            "μ (1/cm)", None, "The uniform coefficient.", blank="water at the peak"
        )
        self.map = LayerChoice(
            "Map", viewer, kinds.is_map, "It is aligned as the viewer shows it."
        )
        self.fields = self.scatter, self.k, self.attenuation, self.mu, self.map

    def apply(self, scan: Call) -> Call:
        """Return the call that gives a scan these corrections."""
        if method := self.scatter.value:
            k = self.k.read() if method == "dew" else None
            scan = Call("with_scatter", scan, method, k=k).named("unscattered")
        source = self.attenuation.value
        if source == KEPT:
            return scan
        mu = self.map.value if source in (MAP, CT) else None
        if source == UNIFORM:
            mu = Call("uniform_attenuation", scan, mu_per_cm=self.mu.read()).named("mu")
        elif source != NONE and mu is None:
            raise ValueError(f"Attenuation is to come from {source}. Choose it as Map.")
        corrected = Call(".with_attenuation", scan, mu, hounsfield=source == CT or None)
        return corrected.named("corrected")

    def refresh(self) -> None:
        """Show only the fields that the choices use."""
        self.k.visible = self.scatter.value == "dew"
        self.mu.visible = self.attenuation.value == UNIFORM
        self.map.visible = self.attenuation.value in (MAP, CT)
