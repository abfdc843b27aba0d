"""How far a solver still has to go, judged by how its images move."""

import numpy as np


class Watch:
    """Follows each image's relative change from pass to pass.

    The solver's steps are longer than is provably safe. Where changes grow,
    `caution` falls below 1 and shortens them.
    """

    def __init__(self, images: int) -> None:
        self.caution = np.ones(images, np.float32)
        self._changes: list[np.ndarray] = []

    def distance(self, change: np.ndarray, memory: np.ndarray) -> float:
        """Note a pass, and sum the changes still to come as a geometric series.

        `memory` is for how many passes the slowest errors are expected to last,
        even while faster ones hide them.
        """
        changes = self._changes
        changes.append(change)
        if len(changes) > 4:
            rising = change > 1.3 * np.max(changes[-5:-2], axis=0)
            rising |= np.min(changes[-4:], axis=0) > 0.2
            self.caution[rising] = np.maximum(0.7 * self.caution[rising], 0.05)
        memory = np.maximum(memory / self.caution, 1)
        back = min(len(changes) - 1, max(2, len(changes) // 4))
        rate = (change / (changes[-1 - back] + 1e-30)) ** (1 / back) if back else 1.0
        to_come = np.clip(rate / np.maximum(1 - rate, 1e-3), memory, memory + 30)
        # One small change may be the turning point of a swing.
        change = np.maximum(change, 0.35 * changes[-1 - bool(back)])
        return min(float(np.max(change * to_come)), 1.0)
