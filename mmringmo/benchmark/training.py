"""The training part: each task's whole step, from its loader to its optimiser."""

import math
import time
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from mmengine import Config
from mmengine.optim import OptimWrapper, build_optim_wrapper
from mmengine.registry import MODELS, DefaultScope
from mmengine.runner import Runner
from mmengine.utils.dl_utils import set_multi_processing
from torch import Tensor

from mmringmo.benchmark import stock
from mmringmo.benchmark.machine import has_kernels
from mmringmo.benchmark.measure import (
    TOLERANCES,
    Case,
    Contender,
    Trial,
    WrongResult,
    checked_error,
)
from mmringmo.benchmark.scenes import prepared_scenes
from mmringmo.benchmark.settings import Settings
from mmringmo.engine.config import Options, load_config
from mmringmo.engine.precision import autocast, resolve_dtype
from mmringmo.weights.layouts import State, to_encoder_names

CONFIGS = {
    'pretrain': 'fdmim_ringmo-lite',
    'classify': 'ringmo-lite_ucm',
    'detect': 'reppoints_ringmo-lite_dior',
    'detect-rotated': 'rotated-fcos_ringmo-lite_fair1m',
    'segment': 'deeplabv3plus_ringmo-lite_potsdam',
    'change': 'diformer_ringmo-lite_levir-cd',
}
# The batch, the side of the model's input and the side of a stored image. A GPU gets the config's
# batch and its benchmark's tiles.
SIZES = {
    'pretrain': {'cuda': (64, 224, 448), 'cpu': (4, 224, 448)},
    'classify': {'cuda': (32, 224, 256), 'cpu': (4, 224, 256)},
    'detect': {'cuda': (8, 800, 800), 'cpu': (2, 256, 256)},
    'detect-rotated': {'cuda': (8, 1024, 1024), 'cpu': (2, 256, 256)},
    'segment': {'cuda': (8, 512, 512), 'cpu': (2, 256, 512)},
    'change': {'cuda': (8, 256, 256), 'cpu': (1, 256, 256)},
}


def cases(settings: Settings, device: torch.device, scratch: Path) -> Iterator[Case]:
    for task in settings.tasks:
        yield _case(Work(task, device, scratch))


def _case(work: 'Work') -> Case:
    contenders = [Contender(f'ours, {_label(work.dtype)}', work.ours, ours=True)]
    if has_kernels(work.device):
        fused = partial(work.ours, fused=True)
        contenders.append(Contender(f'ours, fused, {_label(work.dtype)}', fused, ours=True))
    for dtype in dict.fromkeys([work.dtype, torch.float32]):
        contenders.append(Contender(f'stock, {_label(dtype)}', partial(work.stock, dtype)))
    notes = stock.notes(work.task, work.device, work.dtype)
    return Case(f'training step, {work.task}, {work.shape}', contenders, notes)


def _label(dtype: torch.dtype) -> str:
    return 'fp32' if dtype == torch.float32 else 'bf16'


class Work:
    """What the contenders of a task share: config, loader, first weights and expected result.

    Each is made on first use, so that a failure is reported in the row that needed it.
    """

    def __init__(self, task: str, device: torch.device, scratch: Path) -> None:
        self.task, self.device, self.scratch = task, device, scratch
        self.batch_size, self.side, self.stored_side = SIZES[task][device.type]
        self.shape = f'{self.batch_size} x {self.side} x {self.side}'
        self.dtype = resolve_dtype(None)

    def ours(self, fused: bool | None = None) -> Trial:
        model = self._our_model(fused)
        with self._scope():
            wrapper = build_optim_wrapper(model, self.cfg.optim_wrapper)
        return self._trial(model, wrapper, self.dtype)

    def stock(self, dtype: torch.dtype) -> Trial:
        model = deepcopy(self._stock_model).to(self.device)
        model.load_state_dict(self._heads, strict=False)
        stock.make_runnable(model, self.device, dtype)
        with self._scope():
            wrapper = stock.optim_wrapper(model, self.cfg, self.device, dtype)
        return self._trial(model, wrapper, dtype)

    @cached_property
    def cfg(self) -> Config:
        data = prepared_scenes(self.task, self.stored_side, self.scratch)
        endless = dict(type='InfiniteSampler', shuffle=True)
        changes = {
            'train_dataloader.sampler': endless,
            'train_dataloader.persistent_workers': False,
        }
        options = Options(data, init='none', batch_size=self.batch_size, cfg_options=changes)
        cfg = load_config(CONFIGS[self.task], options)
        for transform in cfg.train_dataloader.dataset.pipeline:
            if transform.type == 'mmringmo.RandomView':
                transform.size = self.side
        return cfg

    @cached_property
    def _batches(self) -> Iterator[Any]:
        set_multi_processing(**self.cfg.env_cfg.mp_cfg)
        with self._scope():
            return iter(Runner.build_dataloader(self.cfg.train_dataloader, seed=0))

    @cached_property
    def _first_batch(self) -> Any:
        return next(self._batches)

    @cached_property
    def _stock_model(self) -> Any:
        torch.manual_seed(0)
        with self._scope():
            return stock.model(self.cfg, self.device)

    @cached_property
    def _start(self) -> Any:
        """Our model with the stock encoder's weights, which make it the same function."""
        torch.manual_seed(0)
        with self._scope():
            model = MODELS.build(self.cfg.model)
            model.init_weights()
        swin = to_encoder_names(self._stock_model.backbone.state_dict(), '')
        model.backbone.load_state_dict(swin, strict=False)
        return model

    @property
    def _heads(self) -> State:
        return {k: v for k, v in self._start.state_dict().items() if not k.startswith('backbone.')}

    def _our_model(self, fused: bool | None = None) -> Any:
        model = deepcopy(self._start)
        if fused is not None:
            with self._scope():
                model.backbone = MODELS.build({**self.cfg.model.backbone, 'fused': fused})
            model.load_state_dict(self._start.state_dict())
        return model.to(self.device)

    @cached_property
    def _expected(self) -> Sequence[Tensor]:
        return _probe(self._our_model(), self._first_batch, torch.float32)

    def _trial(self, model: Any, wrapper: OptimWrapper, dtype: torch.dtype) -> Trial:
        got = _probe(model, self._first_batch, dtype)
        error = checked_error(got, self._expected, TOLERANCES[dtype])
        workers = self.cfg.train_dataloader.num_workers
        loop = _Loop(model, wrapper, self._batches, workers, next(self._batches))
        loop.step()
        # Workers deliver in bursts of one batch each, so a sample is a whole number of bursts.
        return Trial(loop.step, error, max(workers, 1), loop.reset, loop.figures)

    def _scope(self) -> Any:
        return DefaultScope.overwrite_default_scope(self.cfg.default_scope)


@torch.no_grad()
def _probe(model: Any, batch: Any, dtype: torch.dtype) -> list[Tensor]:
    """The loss terms and the encoder's maps, without stochastic depth."""
    maps: list[Tensor] = []
    model.train()
    model.backbone.eval()
    torch.manual_seed(0)
    with model.backbone.register_forward_hook(lambda _, __, out: maps.extend(out)), autocast(dtype):
        data = model.data_preprocessor(deepcopy(batch), True)
        _, terms = model.parse_losses(model(**data, mode='loss'))
    model.train()
    return [torch.stack([value.float() for name, value in terms.items() if 'loss' in name]), *maps]


@dataclass
class _Loop:
    """Training steps, and the share of their time that passes in the loader."""

    model: Any
    wrapper: OptimWrapper
    batches: Iterator[Any]
    workers: int
    batch: Any
    waited: float = 0.0
    elapsed: float = 0.0

    def step(self) -> None:
        start = time.perf_counter()
        # The runner, too, reads the loss in each step, and so waits for the GPU.
        loss = self.model.train_step(self.batch, self.wrapper)['loss'].item()
        if not math.isfinite(loss):
            raise WrongResult(f'the loss became {loss}')
        asked = time.perf_counter()
        self.batch = next(self.batches)
        end = time.perf_counter()
        self.waited += end - asked
        self.elapsed += end - start

    def reset(self) -> None:
        """Drop the batches that were loaded between samples: they would hide a slow loader."""
        for _ in range(2 * self.workers + 1):
            self.batch = next(self.batches)
        self.waited = self.elapsed = 0.0

    def figures(self) -> dict[str, float]:
        return {'loader wait %': 100 * self.waited / self.elapsed}
