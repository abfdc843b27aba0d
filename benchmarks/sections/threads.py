"""Gain from threads, against that of independent processes"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import cases
from harness.launch import CORES, at_once, call
from harness.report import Row

import napari_spect as spect

RUNS = 7
# The sample, and how many passes or draws
TASKS = {
    "project": ("3-D forward and back", "hoffman_3d", 8),
    "reconstruct": ("3-D reconstruction", "hoffman_3d", 8),
    "sweep": ("2-D sweep, ideal", "autoradiograph_a", 40),
}


def run(quick):
    for task, (name, sample, amount) in list(TASKS.items())[: 1 if quick else None]:
        phantom = cases.sample(sample, quick)
        scanner = cases.scanner(True, quick, cases.VOLUME_COUNTS)
        scan = spect.simulate(phantom, rng=0, **scanner)
        case = {"task": task, "phantom": phantom, "amount": 2 if quick else amount}
        case |= {"scan": replace(scan), "lam": spect.estimate_lambda(phantom).value}
        ways = (1, 1), (1, CORES), (CORES, 1)
        runs = [[wall(case, *way) for way in ways] for _ in range(1 if quick else RUNS)]
        alone, threaded, apart = np.median(runs, axis=0)
        ours, theirs = alone / threaded, CORES * alone / apart
        gains = f"{ours:.2f} ×", f"{theirs:.2f} ×"
        yield Row(name, 100 * ours / theirs, "%", 85, 95, *gains, high=True)
    yield f"Each time is the median of {RUNS} runs, taken in turns."
    yield f"The peer is {CORES} one-thread processes that each do the whole job."


def wall(case, processes, threads):
    with TemporaryDirectory() as gate:
        case = case | {"gate": Path(gate), "company": processes}
        if processes == 1:
            return call("spect", "together", threads=threads, **case)
        return np.mean(at_once("spect", "together", [case] * processes))
