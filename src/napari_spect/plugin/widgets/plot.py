"""A sweep's plot, drawn in the worker and shown in the viewer's theme."""

from typing import Any

import numpy as np
from magicgui.widgets import Label
from napari.utils.theme import get_theme
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap

_INCHES, _DPI, _SHARPNESS = (2.9, 3.7), 100, 2


def draw(sweep: Any) -> dict[str, np.ndarray]:
    """Return the plot as transparent RGBA pixels, for dark and for light themes."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    pictures = {}
    for theme in "dark", "light":
        canvas = FigureCanvasAgg(Figure(_INCHES, _DPI * _SHARPNESS))
        text = get_theme(theme).text.as_hex(format="long")
        sweep.plot(canvas.figure, foreground=text, background="none")
        canvas.draw()
        pictures[theme] = np.array(canvas.buffer_rgba())
    return pictures


class Plot:
    """Shows the one of `draw`'s pictures that suits the viewer."""

    def __init__(self, viewer: Any) -> None:
        self.widget = Label(
            visible=False, tooltip="RMSE against λ, and bias against noise."
        )
        self.widget.native.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self._viewer = viewer
        self._pictures: dict[str, np.ndarray] = {}
        viewer.events.theme.connect(self._paint)

    def show(self, pictures: dict[str, np.ndarray]) -> None:
        """Show a new plot."""
        self._pictures, self.widget.visible = pictures, True
        self._paint()

    def _paint(self) -> None:
        if not self._pictures:
            return
        red, green, blue = get_theme(self._viewer.theme).text.as_rgb_tuple()[:3]
        pixels = self._pictures["dark" if red + green + blue > 3 * 127 else "light"]
        height, width, _ = pixels.shape
        content = pixels.tobytes()
        image = QImage(content, width, height, QImage.Format.Format_RGBA8888)
        ratio = self.widget.native.devicePixelRatioF()
        pixmap = QPixmap.fromImage(image).scaledToWidth(
            round(width * ratio / _SHARPNESS),
            Qt.TransformationMode.SmoothTransformation,
        )
        pixmap.setDevicePixelRatio(ratio)
        self.widget.native.setPixmap(pixmap)
