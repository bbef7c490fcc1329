"""What `train`, `test` and `reproduce` may change in a config."""

from dataclasses import dataclass, field
from typing import Any

from mmringmo.files import StrPath

PRECISIONS = {'fp32': 'float32', 'bf16': 'bfloat16'}


@dataclass
class Options:
    """None keeps the config's value."""

    data: StrPath | None = None  # a prepared folder
    work_dir: StrPath | None = None
    init: StrPath | None = None  # the encoder's starting weights, or 'none' for a random start
    hf_branch: str | None = None  # 'none' for plain Swin-T
    epochs: int | None = None
    iters: int | None = None
    batch_size: int | None = None
    precision: str | None = None  # a key of PRECISIONS
    seed: int | None = None
    resume: bool | str = False  # True for the work folder's last checkpoint, or a path
    split: str | None = None  # the split to test on, in place of the protocol's
    auto_scale_lr: bool = False
    launcher: str = 'none'
    cfg_options: dict[str, Any] = field(default_factory=dict)
