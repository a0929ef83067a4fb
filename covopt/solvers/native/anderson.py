"""Anderson acceleration of a fixed-point iteration (Walker and Ni 2011)."""

import numpy as np

from covopt._utils.arrays import Array, shifted


class Anderson:
    """Extrapolates x ← x + r(x) from the last few steps, by least squares on the residuals."""

    def __init__(self, size: int, memory: int) -> None:
        self._image_steps = np.empty((memory, size))
        self._residual_steps = np.empty((memory, size))
        self._gram = np.zeros((memory, memory))
        self.reset()

    def reset(self) -> None:
        self._count = 0
        self._previous: tuple[Array, Array] | None = None

    def extrapolate(self, point: Array, residual: Array) -> Array:
        image, change = (point + residual).ravel(), residual.ravel()
        previous, self._previous = self._previous, (image, change)
        if previous is None:
            return image.reshape(point.shape)
        slot = self._count % len(self._gram)
        self._count += 1
        used = min(self._count, len(self._gram))
        np.subtract(image, previous[0], out=self._image_steps[slot])
        np.subtract(change, previous[1], out=self._residual_steps[slot])
        steps = self._residual_steps[:used]
        self._gram[slot, :used] = self._gram[:used, slot] = steps @ steps[slot]
        gram = self._gram[:used, :used]
        # The ridge keeps the weights bounded when the residual stops changing.
        ridge = 1e-10 * (np.trace(gram) + change @ change) + np.finfo(float).tiny
        weights = np.linalg.solve(shifted(gram, ridge), steps @ change)
        result: Array = image - weights @ self._image_steps[:used]
        return result.reshape(point.shape)
