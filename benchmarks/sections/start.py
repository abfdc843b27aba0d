"""Starting up"""

import os
import subprocess
import sys
from tempfile import TemporaryDirectory

from harness.report import Row
from meter import timed

IMPORT = "import napari_spect as spect"
FIRST_RESULT = f"""{IMPORT}
phantom = spect.load_sample("hoffman")
scan = spect.simulate(phantom, spect.Camera(collimator="LEHR"), attenuation=True, rng=0)
assert spect.reconstruct(scan, spect.estimate_lambda(phantom)).converged
"""


def run(quick):
    repeats = 1 if quick else 3
    with TemporaryDirectory() as cache:
        options = {"env": os.environ | {"NUMBA_CACHE_DIR": cache}, "check": True}

        def wall(script, repeats):
            command = [sys.executable, "-c", script]
            return timed(
                lambda: subprocess.run(command, capture_output=True, **options), repeats
            )[1][1]

        yield Row("`import napari_spect`", wall(IMPORT, repeats), "s", 0.3)
        yield Row("First result after installing", wall(FIRST_RESULT, 1), "s", 15)
        yield Row("First result on later starts", wall(FIRST_RESULT, repeats), "s", 2)
    yield (
        "The wall time of a whole Python process. The result is the Hoffman slice, "
        "simulated with physics and reconstructed; Numba's cache starts empty."
    )
