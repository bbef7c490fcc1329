"""What a benchmark run covers. This module imports nothing heavy, for the sake of `--help`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mmringmo.errors import UserError
from mmringmo.tasks import TASKS

# Each is a module here with `cases(settings, device, scratch)`.
PARTS = ('startup', 'encoder', 'training', 'corruption', 'scoring', 'prepare', 'predict', 'export')
MODES = ('inference', 'training')
PRECISIONS = {'fp32': 'float32', 'bf16': 'bfloat16', 'fp16': 'float16'}
PEERS = ('mmpretrain', 'mmdet', 'timm', 'torchvision')
_GPU_SHAPES = ('1x224', '128x224', '16x512', '8x800', '4x1024', '2x801x1333')
SHAPES: dict[str, dict[str, Sequence[str]]] = {
    'cuda': dict.fromkeys(MODES, _GPU_SHAPES),
    'cpu': {
        'inference': ('1x224', '4x224', '1x333x501', '1x512', '1x1024'),
        'training': ('2x224',),
    },
}
# Unless `rounds` is given, a case goes past the least number only while its samples take this long.
MIN_ROUNDS, MAX_ROUNDS, CASE_SECONDS = 3, 7, 3.0


@dataclass(frozen=True)
class Settings:
    """Empty `shapes` or `precisions` mean the device's defaults."""

    parts: Sequence[str] = PARTS
    shapes: Sequence[str] = ()
    modes: Sequence[str] = MODES
    precisions: Sequence[str] = ()
    peers: Sequence[str] = PEERS
    compiled: Sequence[str] = ()
    tasks: Sequence[str] = tuple(TASKS)
    rounds: int | None = None

    def __post_init__(self) -> None:
        choices = dict(parts=PARTS, modes=MODES, precisions=PRECISIONS, peers=PEERS, tasks=TASKS)
        for name, allowed in {**choices, 'compiled': ('ours', *self.peers)}.items():
            for value in getattr(self, name):
                if value not in allowed:
                    raise UserError(f'{name}: {value!r} is not one of {", ".join(allowed)}')
        if self.rounds is not None and self.rounds < 1:
            raise UserError(f'rounds: {self.rounds} must be at least 1')
        for shape in self.shapes:
            parse_shape(shape)


def parse_shape(text: str) -> tuple[int, int, int]:
    """'4x512' or '4x512x640' -> batch, height, width."""
    match = re.fullmatch(r'([1-9]\d*)x([1-9]\d*)(?:x([1-9]\d*))?', text.lower())
    if not match:
        raise UserError(f'shapes: {text!r} must be BATCHxSIDE or BATCHxHEIGHTxWIDTH, as in 4x512')
    return int(match[1]), int(match[2]), int(match[3] or match[2])
