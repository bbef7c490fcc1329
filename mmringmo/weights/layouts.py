"""Renaming the Swin state dicts of other libraries to the encoder's names and channel order."""

import re
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

State = dict[str, Tensor]

# Where training scripts put the weights, in order of preference.
_CONTAINERS = ('state_dict', 'model', 'model_state_dict', 'module')

# The patch projection, under whatever prefix, marks where a Swin starts.
_STEM = re.compile(
    r'(?P<prefix>(?:.*\.)?)'
    r'(?:patch_embed\.proj(?:ection)?|embeddings\.patch_embeddings\.projection|features\.0\.0)'
    r'\.weight'
)

# Applied in turn. Merging layers are renamed apart, as their stage depends on the library.
_RENAMES: list[tuple[str, Any]] = [
    # torchvision
    (r'^features\.0\.0\.', 'patch_embed.proj.'),
    (r'^features\.0\.2\.', 'patch_embed.norm.'),
    (r'^features\.(\d+)\.(\d+)\.', lambda m: f'stages.{int(m[1]) // 2}.blocks.{m[2]}.'),
    (r'^features\.(\d+)\.', lambda m: f'stages.{int(m[1]) // 2}.downsample.'),
    (r'\.mlp\.0\.', '.mlp.fc1.'),
    (r'\.mlp\.3\.', '.mlp.fc2.'),
    # transformers
    (r'^embeddings\.patch_embeddings\.', 'patch_embed.'),
    (r'^embeddings\.norm\.', 'patch_embed.norm.'),
    (r'^encoder\.layers\.', 'stages.'),
    (r'\.layernorm_before\.', '.norm1.'),
    (r'\.layernorm_after\.', '.norm2.'),
    (r'\.attention\.(output\.dense|o_proj)\.', '.attn.proj.'),
    (r'\.attention\.(?:self\.)?(q|k|v)(?:uery|ey|alue|_proj)\.', r'.attn.\1.'),
    (r'\.attention\.(self\.|relative_position_bias\.)?', '.attn.'),
    (r'\.intermediate\.dense\.', '.mlp.fc1.'),
    (r'\.output\.dense\.', '.mlp.fc2.'),
    (r'^layernorm\.', 'norm.'),
    (r'^hidden_states_norms\.stage(\d+)\.', lambda m: f'norm{int(m[1]) - 1}.'),
    # timm and Microsoft
    (r'^layers[._](\d+)\.', r'stages.\1.'),
    # mmdet, mmseg and mmpretrain
    (r'^patch_embed\.projection\.', 'patch_embed.proj.'),
    (r'\.attn\.w_msa\.', '.attn.'),
    (r'\.ffn\.layers\.0\.0\.', '.mlp.fc1.'),
    (r'\.ffn\.layers\.1\.', '.mlp.fc2.'),
]


def tensors_of(checkpoint: Mapping[str, Any]) -> State:
    """The state dict of a checkpoint, whether saved bare or inside a training record."""
    for name in _CONTAINERS:
        if isinstance(checkpoint.get(name), Mapping):
            return tensors_of(checkpoint[name])
    return {k: v for k, v in checkpoint.items() if isinstance(k, str) and isinstance(v, Tensor)}


def swin_prefixes(state: State) -> list[str]:
    """The prefix of each Swin in `state`."""
    return [match['prefix'] for key in state if (match := _STEM.fullmatch(key))]


def to_encoder_names(state: State, prefix: str) -> State:
    """The tensors under `prefix`, named and ordered as in `RingMoLite`."""
    # The backbone class of transformers keeps its output norms beside `swin.`, not in it.
    beside = f'{prefix.removesuffix("swin.")}hidden_states_norms.'
    state = {k.replace(beside, f'{prefix}hidden_states_norms.'): v for k, v in state.items()}
    state = {key.removeprefix(prefix): v for key, v in state.items() if key.startswith(prefix)}
    from_openmmlab = any('.w_msa.' in key for key in state)
    for pattern, replacement in _RENAMES:
        state = {re.sub(pattern, replacement, key): value for key, value in state.items()}
    _join_qkv(state)
    _place_merging(state, from_openmmlab)
    # A classifier's final norm becomes that of its last stage.
    last = max((int(k.split('.')[1]) for k in state if re.match(r'stages\.\d+\.bl', k)), default=0)
    for name in ('weight', 'bias'):
        if f'norm.{name}' in state:
            state.setdefault(f'norm{last}.{name}', state.pop(f'norm.{name}'))
    return state


def _join_qkv(state: State) -> None:
    for query in [key for key in state if '.attn.q.' in key]:
        parts = [query.replace('.q.', f'.{name}.') for name in 'qkv']
        if all(part in state for part in parts):
            state[query.replace('.q.', '.qkv.')] = torch.cat([state.pop(part) for part in parts])


def _place_merging(state: State, from_openmmlab: bool) -> None:
    """Here a stage starts with its merging layer; in most libraries it ends with the next one's."""
    step = int('stages.0.downsample.reduction.weight' in state)
    for key in list(state):
        if match := re.fullmatch(r'stages\.(\d+)\.downsample\.(.+)', key):
            value = state.pop(key)
            if from_openmmlab:  # (channel, row, column) there; (column, row, channel) here
                value = value.unflatten(-1, (-1, 2, 2)).transpose(-1, -3).flatten(-3)
            state[f'stages.{int(match[1]) + step}.merge.{match[2]}'] = value
