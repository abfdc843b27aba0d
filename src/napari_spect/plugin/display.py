"""Whether this machine can open a napari window."""

import subprocess
import sys

# Qt aborts the process that tries without a display, so another process tries.
_TRIAL = """
import sys
try:
    from qtpy.QtGui import QGuiApplication, QOpenGLContext
except ImportError:
    sys.exit(3)
app = QGuiApplication([])
if app.platformName() in ("offscreen", "minimal"):
    sys.exit(1)
sys.exit(0 if QOpenGLContext().create() else 4)
"""
_REASONS = {
    0: None,
    3: 'Qt cannot be loaded (pip install "napari-spect[all]" brings it)',
    4: "the display has no OpenGL",
}


def why_no_window() -> str | None:
    """Return what keeps a window from opening, or None if one can."""
    trial = subprocess.run([sys.executable, "-c", _TRIAL], capture_output=True)
    return _REASONS.get(trial.returncode, "there is no display that Qt can use")
