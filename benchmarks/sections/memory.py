"""Peak memory"""

from harness import cases
from harness.launch import CORES, call
from harness.report import Row

import napari_spect as spect


def run(quick):
    n, views = (32, 30) if quick else (128, 120)
    image, mu = cases.head((n, n, n))
    megabytes = call(
        "spect",
        "peak_memory",
        threads=CORES,
        image=image,
        camera=spect.Camera(views=views, bins=n, collimator="LEHR"),
        spacing=256 / n,
        attenuation=mu,
        counts=cases.VOLUME_COUNTS,
    )
    yield Row(f"{n}³, {views} views, attenuation and blur", megabytes, "MB", 500, 300)
    yield (
        "The resident peak of a whole process that prepares a phantom, estimates λ, "
        "simulates and reconstructs on all cores, with its kernels compiled earlier."
    )
