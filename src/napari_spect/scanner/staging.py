"""Copies of (image, z, y, x) stacks in the order in which a sweep reads them."""

import numpy as np

from napari_spect.support import threads
from napari_spect.support.simd import WIDTH, add_transposed, load, store
from napari_spect.support.threads import kernel

PAD = WIDTH + 1  # zeros at both ends of a row, so that sweeps need no edge cases


def blank(shape: tuple[int, ...], transposed: bool) -> np.ndarray:
    """Zeros as (row, slice of each image, padded column), for a stack of this shape."""
    n, nz, ny, nx = shape
    rows, columns = (nx, ny) if transposed else (ny, nx)
    return np.zeros((rows, n * nz, columns + 2 * PAD), np.float32)


def stage(images: np.ndarray, transposed: bool) -> np.ndarray:
    """Copy a stack into sweep order."""
    staged = blank(images.shape, transposed)
    _add(images, staged, transposed, True, 0, images.shape[1])
    return staged


def unstage(staged: np.ndarray, transposed: bool, images: np.ndarray) -> None:
    """Add a staged stack to a plain one."""
    args = images, staged, transposed, False
    threads.split(_add, images.shape[1], *args, work=images.size)


@kernel
def _add(
    images: np.ndarray,
    staged: np.ndarray,
    transposed: bool,
    staging: bool,
    start: int,
    stop: int,
) -> None:
    n, nz, ny, nx = images.shape
    pitch = staged.shape[2]
    source, target = images.reshape(images.size), staged.reshape(staged.size)
    step, to_step = nx, n * nz * pitch
    if not staging:
        source, target, step, to_step = target, source, to_step, step
    height, width = (nx, ny) if transposed and not staging else (ny, nx)
    whole = width // WIDTH * WIDTH
    blocks = height // WIDTH * WIDTH if transposed else height
    down, right = (1, to_step) if transposed else (to_step, 1)
    for b in range(n):
        for z in range(start, stop):
            at, to = (b * nz + z) * ny * nx, (b * nz + z) * pitch + PAD
            if not staging:
                at, to = to, at
            for y in range(0, blocks, WIDTH if transposed else 1):
                for x in range(0, whole, WIDTH):
                    i, k = at + y * step + x, to + y * down + x * right
                    if transposed:
                        add_transposed(source, i, step, target, k, to_step)
                    else:
                        store(target, k, load(target, k) + load(source, i))
            for y in range(height):
                for x in range(whole if y < blocks else 0, width):
                    target[to + y * down + x * right] += source[at + y * step + x]
