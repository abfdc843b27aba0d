"""Figures beside their targets, as Markdown."""

import platform
import re
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from harness.launch import CORES


class Row(NamedTuple):
    """One figure. Speed-ups and gains must be high, and all others low."""

    work: str
    figure: float
    unit: str
    must: float | None = None
    aim: float | None = None
    ours: str = ""
    peer: str = ""
    high: bool = False

    def reaches(self, target):
        return self.figure >= target if self.high else self.figure <= target

    def cells(self):
        verdict = ""
        if self.aim is not None and self.reaches(self.aim):
            verdict = "aim met"
        elif self.must is not None:
            verdict = "met" if self.reaches(self.must) else "**missed**"
        figures = (quantity(x, self.unit) for x in (self.figure, self.must, self.aim))
        return self.work, self.ours, self.peer, *figures, verdict


def quantity(value, unit):
    if value is None:
        return ""
    return f"{value:,.0f} {unit}" if value >= 1000 else f"{value:.3g} {unit}"


def speed_ups(work, ours, peer, must=None, aim=None):
    """Two rows from each side's (CPU, wall) seconds on one thread and on all cores."""
    for k, kind in enumerate(["CPU", "wall"]):
        a, b = ours[k][k], peer[k][k]
        targets = (None, None) if k else (must, aim)
        times = quantity(a, "s"), quantity(b, "s")
        yield Row(f"{work}, {kind}", b / a, "×", *targets, *times, high=True)


def accuracy(work, distance, must=None):
    """A relative L2 distance, against a limit in per cent."""
    return Row(work, 100 * distance, "%", must)


def table(title, findings):
    """A section's rows as a table, with its sentences below."""
    head = "Work", "napari-spect", "Peer", "Figure", "Must reach", "Aim", "Verdict"
    rows = [head, ["---"] * len(head)]
    rows += [row.cells() for row in findings if isinstance(row, Row)]
    lines = [f"| {' | '.join(cells)} |" for cells in rows]
    notes = [f"- {note}" for note in findings if isinstance(note, str)]
    return "\n".join([f"## {title}", "", *lines, "", *notes, ""])


def hardware():
    info = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    versions = (f"{p} {version(p)}" for p in ("napari-spect", "numba", "scipy"))
    return (
        f"{name[1] if name else platform.machine()}, {CORES} cores in use, "
        f"{platform.system()}, Python {platform.python_version()}, "
        f"{', '.join(versions)}.\nCPU time is on one thread, and wall time on all "
        "cores. Distances are relative L2.\n"
    )
