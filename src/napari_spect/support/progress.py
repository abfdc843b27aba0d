"""The ``progress`` option of long verbs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeAlias

Report: TypeAlias = Callable[[float], None]
Progress: TypeAlias = bool | Report


@contextmanager
def reporter(progress: Progress, label: str) -> Iterator[Report]:
    """Yield a function to call with the fraction done.

    True shows a bar once the work has taken two seconds, and False shows nothing.
    A function is called itself, and may cancel the work by raising.
    """
    if callable(progress):
        yield progress
    elif not progress:
        yield lambda done: None
    else:
        from tqdm import tqdm

        style = "{l_bar}{bar}| {elapsed}<{remaining}"
        with tqdm(desc=label, total=1.0, delay=2, leave=False, bar_format=style) as bar:
            yield lambda done: bar.update(max(min(done, 1) - bar.n, 0))


def part(report: Report, start: float, stop: float) -> Report:
    """Report one stage of the work as its share of the whole."""
    return lambda done: report(start + done * (stop - start))
