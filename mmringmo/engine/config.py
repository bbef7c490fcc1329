"""Reading a config and applying the user's options to it."""

from importlib.util import find_spec
from pathlib import Path
from tempfile import gettempdir
from typing import Any

from mmengine import Config

from mmringmo.engine.data import apply_data, loaders, prepared_datasets
from mmringmo.engine.options import PRECISIONS, Options
from mmringmo.engine.processes import processes
from mmringmo.engine.schedule import fit_schedule
from mmringmo.engine.work_dir import DISK_FULL, can_resume
from mmringmo.environment import configs_dir
from mmringmo.environment.packages import release
from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.prepare.parallel import default_workers

__all__ = ['Options', 'find_config', 'load_config', 'read_config']

# These stretch with the run, unless the user gives them.
_INTERVALS = ('default_hooks.checkpoint.interval', 'train_cfg.val_interval')

# Config entry -> our class that takes a `dtype`, then the stock ones that it can replace.
_TAKE_DTYPE = {
    'optim_wrapper': ('mmringmo.AutocastOptimWrapper', 'OptimWrapper', 'AmpOptimWrapper'),
    'val_cfg': ('mmringmo.ValLoop', 'ValLoop'),
    'test_cfg': ('mmringmo.TestLoop', 'TestLoop'),
}


def find_config(config: StrPath) -> Path:
    """A path as it is; else the shipped config of that file name, with or without `.py`."""
    if Path(config).is_file():
        return Path(config)
    # A path into any other folder is a mistake, even if a shipped config has that name.
    ending = f'/{Path(config).as_posix().removesuffix(".py")}.py'
    for path in configs_dir().rglob('*.py'):
        if f'/{path.relative_to(configs_dir().parent).as_posix()}'.endswith(ending):
            return path
    raise UserError(f'{config} is neither a file nor the name of a config in {configs_dir()}')


def read_config(path: StrPath) -> Config:
    """A config file as it is written."""
    spare_transformers_5()
    try:
        cfg = Config.fromfile(path)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # a config is a program, and can raise anything
        if isinstance(error, OSError) and error.errno in DISK_FULL:
            raise UserError(
                f'cannot write to {gettempdir()}, where mmengine copies a config to read it '
                f'({error.strerror}): free some space, or set TMPDIR'
            ) from error
        raise UserError(f'{path} is not a valid config ({error!r})') from error
    if 'model' not in cfg:
        raise UserError(f'{path} defines no model')
    return cfg


def load_config(config: StrPath, options: Options | None = None, training: bool = True) -> Config:
    """The config that the stock runner gets. Without `training`, its schedule is not fitted."""
    options = options or Options()
    if options.seed is not None and not 0 <= options.seed < 2**31:
        raise UserError(f'--seed must be from 0 to {2**31 - 1}, not {options.seed}')
    path = find_config(config)
    cfg = read_config(path)

    _limit_workers(cfg)
    if options.data:
        apply_data(cfg, options.data)
    if options.split and not prepared_datasets(cfg):
        raise UserError(f'{path} has no mmringmo dataset, so --split does not apply to it')
    if options.precision:
        _set_precision(cfg, PRECISIONS[options.precision])
    cfg.merge_from_dict(_overrides(options))
    cfg.merge_from_dict(options.cfg_options)
    for loader in loaders(cfg):
        if not loader.get('num_workers'):
            loader.persistent_workers = False
    cfg.setdefault('work_dir', str(Path('work_dirs', path.stem)))
    cfg.setdefault('experiment_name', path.stem)
    if options.resume is True or options.resume == 'auto':
        if can_resume(cfg.work_dir):  # else the run starts, from `load_from` if it has one
            cfg.merge_from_dict({'resume': True, 'load_from': None})
    elif options.resume:
        cfg.merge_from_dict({'resume': True, 'load_from': str(options.resume)})
    _scale_learning_rate(cfg)
    if training and (options.epochs or options.iters or options.data):
        fit_schedule(cfg, options.epochs, options.iters)
        cfg.merge_from_dict({k: v for k, v in options.cfg_options.items() if k in _INTERVALS})
    return cfg


def spare_transformers_5() -> None:
    """mmpretrain's multimodal models, which mmdet imports too, cannot be defined beside it."""
    if release('transformers') >= (5,) and find_spec('mmpretrain'):
        from mmpretrain.utils import dependency

        dependency.WITH_MULTIMODAL = False


def _limit_workers(cfg: Config) -> None:
    """Leave half the cores to the model."""
    for loader in loaders(cfg):
        if loader.get('num_workers'):
            loader.num_workers = min(loader.num_workers, max(1, default_workers() // 2))


def _scale_learning_rate(cfg: Config) -> None:
    """Several processes scale it to their total batch, unless the config says whether to."""
    scaling = cfg.get('auto_scale_lr') or {}
    if 'base_batch_size' in scaling:
        if processes(cfg) > 1:
            scaling.setdefault('enable', True)
    elif scaling.get('enable'):
        raise UserError(
            f'{cfg.filename} does not say which batch its learning rate is for: add '
            '`--cfg-options auto_scale_lr.base_batch_size=N`'
        )


def _set_precision(cfg: Config, dtype: str) -> None:
    for name, (ours, *stock) in _TAKE_DTYPE.items():
        if (part := cfg.get(name)) is None:
            continue
        kind = getattr(part.get('type'), '__name__', part.get('type'))  # a class or its name
        if kind in (None, *stock):
            part.type = ours
            for fp16_setting in ('loss_scale', 'fp16'):
                part.pop(fp16_setting, None)
        elif kind != ours and 'dtype' not in part:
            raise UserError(f'--precision does not apply to the {kind} of {cfg.filename}')
        part.dtype = dtype


def _overrides(options: Options) -> dict[str, Any]:
    given = {
        'launcher': options.launcher,
        'work_dir': options.work_dir and str(options.work_dir),
        'train_dataloader.batch_size': options.batch_size,
        'test_dataloader.dataset.split': options.split,
        'randomness.seed': options.seed,
        'auto_scale_lr.enable': options.auto_scale_lr or None,
    }
    overrides: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    if options.init:
        start = dict(type='Pretrained', checkpoint=str(options.init), _delete_=True)
        overrides['model.backbone.init_cfg'] = None if options.init == 'none' else start
    if options.hf_branch:
        reading = None if options.hf_branch == 'none' else options.hf_branch
        overrides['model.backbone.hf_branch'] = reading
    return overrides
