"""The ``napari-spect`` command."""

import argparse
import sys
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari_spect as spect
from napari_spect.phantom.samples import SAMPLES
from napari_spect.plugin.display import why_no_window
from napari_spect.plugin.pixel_size import working_pixel_mm

DOCK = "napari-spect", "SPECT workflow"


def main(argv: Sequence[str] | None = None) -> int:
    """Open napari with the dock, or run the main job in the terminal."""
    options = _parser().parse_args(argv)
    for stream in sys.stdout, sys.stderr:  # not every terminal can write λ
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(record=True) as caught:
            thing = _load(options.file)
        notes = [str(w.message) for w in caught if w.category is UserWarning]
        if not options.no_gui:
            if (reason := why_no_window()) is None:
                _open_window(thing, notes)
                return 0
            notes.append(f"Running without a window, as {reason}.")
        for note in notes:
            print(note, file=sys.stderr)
        (_run_scan if isinstance(thing, spect.Scan) else _run_phantom)(thing)
    except ValueError as error:
        print(f"napari-spect: {error}", file=sys.stderr)
        return 1
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="napari-spect",
        description="Estimate the smoothing weight of a SPECT reconstruction.",
    )
    parser.add_argument(
        "file",
        nargs="?",
        default="hoffman",
        metavar="FILE",
        help=f"an image, a scan, or a sample: {', '.join(SAMPLES)} (default: hoffman)",
    )
    parser.add_argument(
        "--no-gui",
        action="store_true",
        help="estimate, simulate and reconstruct in the terminal, and print the RMSE",
    )
    return parser


def _load(file: str) -> Any:
    from napari_spect.io.files import can_read

    path = Path(file).expanduser()
    if file in SAMPLES and not path.is_file():
        return spect.load_sample(file)
    if not path.exists():
        raise ValueError(
            f"There is no file {file!r}. Give a path, or one of the samples "
            f"{', '.join(SAMPLES)}."
        )
    if can_read(path):
        return spect.read(path)
    from napari_builtins.io import magic_imread

    try:
        values = magic_imread(str(path), use_dask=False)
    except Exception as error:  # each image library has its own
        raise ValueError(
            f"Cannot read {path.name!r} as an image. Give TIFF, PNG, NumPy, NIfTI, "
            "DICOM or an Interfile header."
        ) from error
    values = values[0] if isinstance(values, list) else values  # of a pyramid
    return replace(spect.as_image(values), name=path.stem)


def _open_window(thing: Any, notes: list[str]) -> None:
    import napari
    from napari.utils.notifications import show_warning
    from qtpy.QtCore import QTimer

    viewer = napari.Viewer(title="napari-spect")
    viewer.window.add_plugin_dock_widget(*DOCK)
    spect.show(thing, viewer)
    QTimer.singleShot(0, viewer.reset_view)  # once the dock has taken its room
    for note in notes:
        show_warning(note)
    napari.run()


def _run_phantom(image: Any) -> None:
    pixel_mm = working_pixel_mm(image.data.shape, image.spacing)
    phantom = spect.prepare_phantom(image, pixel_mm=pixel_mm)
    print(f"Phantom  {phantom.name}, {phantom.grid}, background {phantom.background:g}")
    lam = spect.estimate_lambda(phantom)
    print(f"λ̂        {lam.value:.6g} (N = {lam.n_pixels}, E = {lam.energy:.6g})")
    result = _reconstruct(spect.simulate(phantom, rng=0), lam)
    print(f"RMSE     {spect.rmse(result, phantom):.4g}")


def _run_scan(scan: Any) -> None:
    for _, sentence in scan.assumed:
        print(f"Assumed  {sentence}")
    lam = spect.lambda_from_scan(scan)
    print(f"λ̂        {lam.value:.6g} (from the scan) {lam.note}".rstrip())
    _reconstruct(scan, lam)
    print("RMSE     unknown: a scan comes without its true image")


def _reconstruct(scan: Any, lam: Any) -> Any:
    total = scan.counts.sum(dtype=float)
    print(f"Scan     {scan.camera.views} views, {total:,.0f} counts", flush=True)
    result = spect.reconstruct(scan, lam)
    outcome = "converged" if result.converged else "NOT converged"
    print(f"MAP      {outcome} in {result.passes} passes")
    return result
