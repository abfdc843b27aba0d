"""What every worker needs. It runs in the peers' environments too: NumPy only."""

import pickle
import sys
import time
from pathlib import Path

import numpy as np


class Clock:
    """Adds up the CPU and wall seconds spent inside its `with` blocks."""

    def __init__(self):
        self.cpu = self.wall = 0.0

    def __enter__(self):
        self._began = time.process_time(), time.perf_counter()
        return self

    def __exit__(self, *_):
        self.cpu += time.process_time() - self._began[0]
        self.wall += time.perf_counter() - self._began[1]

    @property
    def seconds(self):
        return np.array([self.cpu, self.wall])


def timed(work, repeats=1):
    """The result of `work`, and its least (CPU, wall) seconds."""
    seconds = []
    for _ in range(repeats):
        with Clock() as clock:
            result = work()
        seconds.append(clock.seconds)
    return result, np.min(seconds, axis=0)


def distance(image, truth):
    """Relative L2 distance."""
    return float(np.sqrt(np.sum((image - truth) ** 2) / np.sum(truth**2)))


def serve(*jobs):
    """Run the job that the file on the command line asks for, and answer in it."""
    path = Path(sys.argv[1])
    name, arguments = pickle.loads(path.read_bytes())
    job = {job.__name__: job for job in jobs}[name]
    path.write_bytes(pickle.dumps(job(**arguments)))
