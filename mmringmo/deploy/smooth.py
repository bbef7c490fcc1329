"""Evening out the channels that enter each matrix product, before they share one 8-bit range.

A few channels of a transformer are many times larger than the rest, and would leave those only a
few levels. As in SmoothQuant (Xiao et al., 2023), half of that spread moves into the weights.
"""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn

from mmringmo.deploy.network import Network
from mmringmo.deploy.onnx_runtime import INPUT, feed
from mmringmo.models.fifb import FIFB
from mmringmo.models.layers import Linear
from mmringmo.models.ringmo_lite import PatchMerging


@torch.no_grad()
def smoothed(network: Network, tiles: Sequence[np.ndarray]) -> Network:
    """A copy that computes the same function."""
    network = deepcopy(network)
    peaks = _input_peaks(network, tiles)

    def shrink(layer: Linear) -> Tensor:
        """Enlarge its weights, and give the factors that its inputs must be multiplied by."""
        peak, size = peaks[layer], layer.weight.norm(dim=0)
        scale = (_floored(peak, 0.5) / _floored(size, 0.01)).sqrt()
        layer.weight *= scale
        return 1 / scale

    def fold(factors: Tensor, weight: Tensor, bias: Tensor) -> None:
        """Into the last outputs of the layer before."""
        weight[-len(factors) :] *= factors.view(-1, *[1] * (weight.ndim - 1))
        bias[-len(factors) :] *= factors

    for module in network.modules():
        if isinstance(module, PatchMerging):
            fold(shrink(module.reduction), module.norm.weight, module.norm.bias)
        if isinstance(module, FIFB):
            attn, mlp = module.attn, module.mlp
            fold(shrink(attn.proj), attn.qkv.weight, attn.qkv.bias)  # through the values
            fold(shrink(attn.qkv), module.norm1.weight, module.norm1.bias)
            fold(shrink(mlp.fc1), module.norm2.weight, module.norm2.bias)
            # No factor passes through GELU, so this one stays in the graph.
            mlp.fc2.register_forward_pre_hook(partial(_scaled, shrink(mlp.fc2)))
    return network


def _scaled(factors: Tensor, layer: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    return inputs[0] * factors


def _floored(values: Tensor, share: float) -> Tensor:
    """A channel that was quiet on these images must not be enlarged without bound."""
    return values.clamp(min=max(share * float(values.median()), 1e-6))


def _input_peaks(network: Network, tiles: Sequence[np.ndarray]) -> dict[nn.Module, Tensor]:
    peaks: dict[nn.Module, Tensor] = {}

    def record(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        peak = inputs[0].abs().flatten(0, -2).amax(0)
        peaks[layer] = torch.maximum(peaks.get(layer, peak), peak)

    layers = [module for module in network.modules() if isinstance(module, Linear)]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    for tile in tiles:
        network(torch.from_numpy(feed(tile[None])[INPUT]))
    for hook in hooks:
        hook.remove()
    return peaks
