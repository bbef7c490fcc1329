"""Fitting a checkpoint's tensors to an encoder, and refusing one that does not cover it."""

import math
import re

import torch.nn.functional as F
from mmengine.logging import print_log
from torch import Tensor, nn

from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.weights.layouts import State, swin_prefixes, tensors_of, to_encoder_names
from mmringmo.weights.read import read_checkpoint

_OPTIONAL = re.compile(r'(norm\d+|adapters)\.')
_STEM = 'patch_embed.proj.weight'


def load_encoder(encoder: nn.Module, source: StrPath, prefix: str | None = None) -> None:
    """Load the Swin or RingMo-lite in `source`, and log what was loaded.

    Only output norms, and the H-F branch as a whole, may be absent: they keep their start.
    So do adapters, always, as they belong to the heads that they feed.

    Args:
        source: A path, a URL or `hf://NAME`.
        prefix: Which encoder to take from a checkpoint that holds several.
    """
    found = _find_encoder(source, prefix)
    own = encoder.state_dict()
    _check_coverage(own, found, source)
    loaded, changes = {}, set()
    for key in filter(found.__contains__, own):
        value, shape = found[key].float(), own[key].shape
        if key.endswith('bias_table') and value.shape[1:] == shape[1:] and len(value) != shape[0]:
            changes.add(f'position tables resized from window {_window(len(value))}')
            value = _resize_table(value, _window(shape[0]))
        elif key == _STEM and value.shape[1] != shape[1]:
            changes.add(f'patch embedding adapted from {value.shape[1]} bands to {shape[1]}')
            value = _adapt_bands(value, shape[1])
        if value.shape != shape:
            raise UserError(
                f'{source} does not fit the encoder: {key} is {tuple(value.shape)} there and '
                f'{tuple(shape)} here. Match embed_dims, num_heads and hf_branch to the checkpoint'
            )
        loaded[key] = value
    encoder.load_state_dict(loaded, strict=False)

    share = sum(v.numel() for v in loaded.values()) / sum(v.numel() for v in own.values())
    fresh = {'the H-F branch' if '.hf.' in k else k.split('.')[0] for k in own.keys() - loaded}
    if fresh:
        changes.add(f'left at their start: {", ".join(sorted(fresh))}')
    summary = f'Loaded {share:.2%} of the encoder ({len(loaded)} tensors) from {source}'
    print_log('; '.join([summary, *sorted(changes)]), logger='current')


def _find_encoder(source: StrPath, prefix: str | None) -> State:
    state = tensors_of(read_checkpoint(source))
    prefixes = [p for p in swin_prefixes(state) if f'.{(prefix or "").strip(".")}' in f'.{p}']
    if not prefixes:
        raise UserError(
            f'{source} holds no Swin or RingMo-lite encoder{f" under {prefix!r}" if prefix else ""}'
            f': its first keys are {list(state)[:3]}'
        )
    if len(prefixes) > 1:
        raise UserError(f'{source} holds several encoders: give init_cfg one prefix of {prefixes}')
    found = to_encoder_names(state, prefixes[0])
    return {key: value for key, value in found.items() if not key.startswith('adapters.')}


def _check_coverage(own: State, found: State, source: StrPath) -> None:
    has_hf = any('.hf.' in key for key in found)
    missing = [
        key
        for key in own
        if key not in found and not _OPTIONAL.match(key) and (has_hf or '.hf.' not in key)
    ]
    if missing:
        raise UserError(
            f"{source} does not cover the encoder: it lacks {len(missing)} of the encoder's "
            f'{len(own)} tensors, first {missing[0]}'
        )
    # Dropping a block, a trained H-F branch or a position embedding would change the features.
    stages = tuple({'.'.join(key.split('.')[:2]) + '.' for key in own if key.startswith('stages')})
    surplus = [
        key
        for key in found
        if key not in own
        and key.startswith((*stages, 'absolute_pos_embed', 'embeddings.position_embeddings'))
        and not key.endswith(('relative_position_index', 'attn_mask'))
    ]
    if surplus:
        raise UserError(
            f'{source} is another architecture: the encoder has no place for {len(surplus)} of its '
            f'tensors, first {surplus[0]}. Match depths and hf_branch to the checkpoint'
        )


def _window(table_rows: int) -> int:
    return (math.isqrt(table_rows) + 1) // 2


def _resize_table(table: Tensor, window: int) -> Tensor:
    """Bicubic, as in the original Swin."""
    side = math.isqrt(len(table))
    grid = table.T.reshape(1, -1, side, side)
    return F.interpolate(grid, size=2 * window - 1, mode='bicubic')[0].flatten(1).T


def _adapt_bands(weight: Tensor, bands: int) -> Tensor:
    """The first bands keep their filters and further ones get the mean filter. The filters are
    scaled or shifted so that an image whose bands are all equal gives the response it gave."""
    total, old = weight.sum(1, keepdim=True), weight.shape[1]
    if bands < old:
        kept = weight[:, :bands]
        return kept + (total - kept.sum(1, keepdim=True)) / bands
    grown = (total / old).repeat(1, bands, 1, 1)
    grown[:, :old] = weight
    return grown * old / bands
