"""The grid on which the dock and the launcher work when none is asked for."""

from collections.abc import Sequence

LARGEST, USUAL = 256, 128  # pixels across a SPECT image


def working_pixel_mm(
    shape: Sequence[int], spacing: Sequence[float]
) -> float | tuple[float, ...] | None:
    """Return a `pixel_mm` that brings a larger image to SPECT's size, or else None."""
    if max(shape[-2:]) <= LARGEST:
        return None
    width = max(n * mm for n, mm in zip(shape[-2:], spacing[-2:], strict=True))
    pixel_mm = float(f"{width / USUAL:.2g}")
    if len(shape) == 2:
        return pixel_mm
    # The few sections of a stack of films must not be merged.
    depth = max(spacing[0], pixel_mm) if shape[0] > LARGEST else spacing[0]
    return depth, pixel_mm, pixel_mm
