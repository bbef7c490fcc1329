"""What the detection heads share to decode every point of a level, as an exported graph does."""

from typing import Any

from torch import Tensor


def by_point(maps: Tensor) -> Tensor:
    """(N, C, H, W) -> (N, H W, C)."""
    return maps.flatten(2).transpose(1, 2)


def points_of(head: Any, level: int, maps: Tensor) -> Tensor:
    """(H W, 2): the x and y of each point in the input."""
    return head.prior_generator.single_level_grid_priors(maps.shape[-2:], level, device=maps.device)


def class_scores(head: Any, logits: Tensor) -> Tensor:
    """(N, H W, classes)."""
    logits = by_point(logits)
    return logits.sigmoid() if head.use_sigmoid_cls else logits.softmax(-1)[..., :-1]
