"""The solver's updates of bins and pixels. Stacks of images come as (image, pixel)."""

import numpy as np

from napari_spect.support.threads import kernel

_0, _HALF, _1 = np.float32(0), np.float32(0.5), np.float32(1)


@kernel
def update_ratios(
    projected: np.ndarray,
    counts: np.ndarray,
    background: np.ndarray,
    ratios: np.ndarray,
    first: int,
    stride: int,
    agility: np.ndarray,
    floor: np.ndarray,
    rise: float,
) -> None:
    """Move a subset's `ratios` towards g / ḡ, and leave their fall in `projected`.

    This is the proximal step of the Poisson likelihood's dual, so it stays finite
    where ḡ is zero. There a ratio would still leap and draw a streak, so it may only
    grow by `rise` times (itself + 3), and falls the faster the higher it stands.
    """
    n, views, nz, bins = projected.shape
    for b in range(n):
        for k in range(views):
            view = first + k * stride
            for z in range(nz):
                hx, g, q = projected[b, k, z], counts[b, view, z], ratios[b, view, z]
                r = background[view % len(background), z % background.shape[1]]
                pace, least = agility[b], floor[b]
                for i in range(bins):
                    inverse = _1 / (max(hx[i], _0) + least)
                    surplus = q[i] - np.float32(2) * g[i] * inverse
                    sigma = pace * inverse * max(surplus, _1)
                    a = _HALF * (q[i] - sigma * (hx[i] + r[i]))
                    root = np.sqrt(a * a + sigma * g[i])
                    new = (
                        a + root
                        if a > 0
                        else sigma * g[i] / (root - a + np.float32(1e-30))
                    )
                    most = q[i] + np.float32(rise) * (q[i] + np.float32(3))
                    new = min(new, most) if g[i] > 0 else _0
                    hx[i] = q[i] - new
                    q[i] = new


@kernel
def find_headroom(
    x: np.ndarray, floor: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    """`planning.headroom` for some slices, which come as (slice, y, x)."""
    _, ny, nx = x.shape
    for z in range(start, stop):
        for y in range(ny):
            row, room = x[z, y], out[z, y]
            above, below = x[z, max(y - 1, 0)], x[z, min(y + 1, ny - 1)]
            for i in range(nx):
                room[i] = max(row[i], above[i], below[i])
            for i in range(nx - 1):
                room[i] = max(room[i], row[i + 1])
            for i in range(nx - 1):
                room[i + 1] = max(room[i + 1], row[i])
            for i in range(nx):
                room[i] = np.float32(0.3) * room[i] + row[i] + floor[z]


@kernel
def plan_steps(
    room: np.ndarray,
    seen: np.ndarray,
    stiffness: np.ndarray,
    weight: np.ndarray,
    boldness: np.ndarray,
    step: np.ndarray,
    momentum: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Give each pixel the step that data and prior allow; momentum if it is short."""
    for b in range(len(room)):
        values, prior = room[b, start:stop], stiffness[b % len(stiffness), start:stop]
        steps, momenta = step[b, start:stop], momentum[b, start:stop]
        detected, lam, bold = seen[0, start:stop], weight[b], boldness[b]
        for i in range(len(values)):
            data = detected[i] / (bold * values[i])
            steps[i] = _1 / (data + np.float32(0.8) * lam * prior[i])
            share = data * steps[i]
            friction = max(np.sqrt(share), np.float32(3) * share)
            momenta[i] = max(_1 - friction, _0)


@kernel
def update_pixels(
    x: np.ndarray,
    velocity: np.ndarray,
    step: np.ndarray,
    momentum: np.ndarray,
    slope: np.ndarray,
    change: np.ndarray,
    subsets: float,
    pull: np.ndarray,
    weight: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Add a subset's `change` to the likelihood's `slope`, and take Nesterov's step."""
    for b in range(len(x)):
        values, speeds = x[b, start:stop], velocity[b, start:stop]
        slopes, changes = slope[b, start:stop], change[b, start:stop]
        steps, momenta = step[b, start:stop], momentum[b, start:stop]
        pulls, lam, n = pull[b, start:stop], weight[b], np.float32(subsets)
        for i in range(len(values)):
            slopes[i] += changes[i]
            push = -steps[i] * (slopes[i] + n * changes[i] + lam * pulls[i])
            speed = momenta[i] * speeds[i] + push
            new = values[i] + (momenta[i] * speed + push)
            speeds[i] = speed if new > 0 else _0
            values[i] = max(new, _0)


@kernel
def update_pixels_roughly(
    x: np.ndarray,
    change: np.ndarray,
    subsets: float,
    pull: np.ndarray,
    weight: np.ndarray,
    seen: np.ndarray,
    stiffness: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """A step like OSEM's, which finds the object's outline within one pass."""
    for b in range(len(x)):
        values, prior = x[b, start:stop], stiffness[b % len(stiffness), start:stop]
        changes, pulls = change[b, start:stop], pull[b, start:stop]
        detected, lam, n = seen[0, start:stop], weight[b], np.float32(subsets)
        for i in range(len(values)):
            old = values[i]
            gradient = n * changes[i] + lam * pulls[i]
            new = old - old * gradient / (detected[i] + old * lam * prior[i])
            values[i] = min(max(new, np.float32(0.5) * old), np.float32(2) * old)
