"""Wall time in a real window: each click, its longest freeze, and the console."""

import sys
import time
from itertools import pairwise

from features import film, tiles, volume

import napari_spect as spect
from napari_spect.plugin.display import why_no_window
from napari_spect.plugin.job import warm_up
from napari_spect.plugin.launcher import DOCK


def watch(start, finished):
    """Return the seconds from `start()` until `finished()`, and the longest freeze."""
    from qtpy.QtCore import QEventLoop, QTimer

    loop, timer, beats = QEventLoop(), QTimer(), [time.perf_counter()]

    def beat():
        beats.append(time.perf_counter())
        if finished():
            loop.quit()

    timer.timeout.connect(beat)
    timer.start(2)
    start()
    loop.exec()
    gaps = (later - earlier for earlier, later in pairwise(beats))
    return beats[-1] - beats[0], max(gaps)


def rest(seconds=0.5):
    end = time.perf_counter() + seconds
    watch(lambda: None, lambda: time.perf_counter() > end)


def report(work, seconds, freeze=None):
    frozen = "" if freeze is None else f"{1000 * freeze:.0f}"
    print(f"| {work} | {seconds:.2g} | {frozen} |", flush=True)


def click(dock, name, **actions):
    for label, action in actions.items():
        rest()
        figures = watch(action.button.native.click, lambda: not dock.runner.busy)
        report(f"{name}: {label}", *figures)


def drag(dock):
    """Move the slider to and fro for three seconds; return the images per second."""
    step, drawn = dock.reconstruct, []
    step.live.layer.events.data.connect(lambda: drawn.append(1))
    began = time.perf_counter()

    def moved():
        elapsed = time.perf_counter() - began
        step.slider.value = round(32 - abs(64 - 64 * elapsed % 128))
        return elapsed > 3

    seconds, _ = watch(lambda: None, moved)
    rate = len(drawn) / seconds
    watch(lambda: None, lambda: not dock.runner.busy)
    return rate


def main(quick):
    import napari

    viewer = napari.Viewer()
    _, dock = viewer.window.add_plugin_dock_widget(*DOCK)
    watch(lambda: None, lambda: not warm_up().is_alive())
    job = {
        "estimate": dock.estimate.run,
        "simulate": dock.simulate.run,
        "reconstruct": dock.reconstruct.run,
    }
    print(f"{__doc__}\n\n| Work | Seconds | Longest freeze, ms |\n| --- | --- | --- |")

    [layer, *_] = spect.show(spect.load_sample("hoffman"), viewer)
    rest()
    plain = watch(lambda: viewer.add_image(layer.data, units=layer.units), lambda: True)
    report("For comparison: napari's own `add_image`", *plain)
    viewer.layers.pop()
    viewer.layers.selection.active = layer
    click(dock, "`hoffman`", **job)
    rates = [drag(dock)]
    dock.simulate.camera.collimator.value = "LEHR"
    for action in dock.simulate.run, dock.reconstruct.run:
        watch(action.button.native.click, lambda: not dock.runner.busy)
    rates.append(drag(dock))
    dock.reset_button.native.click()
    dock.study.draws.value = 2 if quick else 40
    click(dock, "`hoffman`", sweep=dock.study.run)
    began = time.perf_counter()
    spect.show(spect.reconstruct(spect.simulate(layer), spect.estimate_lambda(layer)))
    report("`hoffman`: all three in the console", time.perf_counter() - began)

    viewer.layers.clear()
    shape = (600, 400) if quick else (6000, 4000)
    viewer.add_image(film(shape), scale=(50, 50), units="um")
    click(dock, f"{shape[0]} x {shape[1]} film", **job)

    viewer.layers.clear()
    n = 32 if quick else 256
    solid = volume(n)
    viewer.add_image(solid.data, scale=solid.spacing)
    dock.phantom.pixel_mm.value = solid.spacing[0]
    click(dock, f"{n}³ volume", **job)
    dock.estimate.labels.value = viewer.add_labels(
        tiles(solid.data.shape, 1000), scale=solid.spacing
    )
    click(dock, f"{n}³ volume, 1,000 labels", estimate=dock.estimate.run)
    print(f"\nThe λ slider drew {rates[0]:.0f} images a second with an ideal camera,")
    print(f"and {rates[1]:.0f} with collimator blur.\n")
    viewer.close()


if __name__ == "__main__":
    if reason := why_no_window():
        print(f"The window was not timed, as {reason}.\n")
    else:
        main("--quick" in sys.argv)
