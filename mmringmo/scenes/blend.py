"""From the logits of overlapping tiles to a scene's labels, without holding the scene."""

from typing import Any

import numpy as np

from mmringmo.manifest import IGNORE
from mmringmo.tiling import Tile


class Blender:
    """Fades each tile into its neighbour over `overlap` pixels round the border of their cores.

    Only those bands are kept between tiles. Logits may be arrays, or tensors on any device.
    """

    def __init__(self, width: int, height: int, overlap: int) -> None:
        self.width, self.height, self.half = width, height, overlap // 2
        self.from_left: Any = None
        self.from_above: dict[int, Any] = {}

    def add(self, tile: Tile, logits: Any) -> tuple[tuple[slice, slice], np.ndarray]:
        """Take the next tile of `tile_grid`, and give the (rows, columns) of it that are now
        final, with their labels. `logits` is (classes, H, W) and gets overwritten; None stands for
        a tile without data."""
        (rows, columns), half = tile.core, self.half
        top, left = half * (tile.y > 0), half * (tile.x > 0)
        bottom = half * (tile.y + tile.height < self.height)
        right = half * (tile.x + tile.width < self.width)
        final = np.s_[
            rows.start - top : rows.stop - bottom, columns.start - left : columns.stop - right
        ]
        height, width = (part.stop - part.start for part in final)
        from_left, self.from_left = self.from_left, None
        from_above = self.from_above.pop(tile.x, None)
        if logits is None:
            return final, np.full((height, width), IGNORE, np.uint8)

        sums = logits[:, final[0].start : rows.stop + bottom, final[1].start : columns.stop + right]
        _fade(sums, left, right)
        _fade(sums.swapaxes(1, 2), top, bottom)
        if from_left is not None:
            sums[:, :, : 2 * half] += from_left
        if from_above is not None:
            sums[:, : 2 * half, :width] += from_above
        if right:
            self.from_left = sums[:, :, width:]
        if bottom:
            self.from_above[tile.x] = sums[:, height:, :width] * 1  # a copy lets the tile go
        return final, strongest(sums[:, :height, :width])


def _fade(sums: Any, first: int, last: int) -> None:
    """In place along the last axis: in over the first `2 first` places, out over the last."""
    for half, place, step in ((first, np.s_[: 2 * first], 1), (last, np.s_[-2 * last :], -1)):
        if half:
            ramp = (np.arange(2 * half, dtype=np.float32)[::step] + 0.5) / (2 * half)
            sums[..., place] *= ramp if isinstance(sums, np.ndarray) else sums.new_tensor(ramp)


def strongest(logits: Any) -> np.ndarray:
    """`logits.argmax(0)` as bytes. numpy's own is several times slower along a first axis."""
    if not isinstance(logits, np.ndarray):
        return logits.argmax(0).byte().cpu().numpy()
    best, labels = logits[0].copy(), np.zeros(logits.shape[1:], np.uint8)
    for label in range(1, len(logits)):
        np.maximum(labels, (logits[label] > best) * np.uint8(label), out=labels)
        np.maximum(best, logits[label], out=best)
    return labels
