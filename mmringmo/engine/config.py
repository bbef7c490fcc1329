"""Reading a config and applying the user's options to it."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mmengine import Config

from mmringmo.engine.data import apply_data, loaders
from mmringmo.engine.options import PRECISIONS, Options
from mmringmo.engine.schedule import fit_schedule
from mmringmo.engine.work_dir import last_checkpoint
from mmringmo.environment import configs_dir
from mmringmo.environment.packages import release
from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.prepare.parallel import default_workers

__all__ = ['Options', 'find_config', 'load_config', 'read_config']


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
    _spare_transformers_5()
    try:
        cfg = Config.fromfile(path)
    except ModuleNotFoundError:
        raise
    except Exception as error:  # a config is a program, and can raise anything
        raise UserError(f'{path} is not a valid config ({error!r})') from error
    if 'model' not in cfg:
        raise UserError(f'{path} defines no model')
    return cfg


def load_config(config: StrPath, options: Options | None = None) -> Config:
    """The config that the stock runner gets."""
    options = options or Options()
    if options.seed is not None and not 0 <= options.seed < 2**31:
        raise UserError(f'--seed must be from 0 to {2**31 - 1}, not {options.seed}')
    path = find_config(config)
    cfg = read_config(path)

    _limit_workers(cfg)
    if options.data:
        apply_data(cfg, options.data)
    cfg.merge_from_dict(_overrides(cfg, options))
    cfg.merge_from_dict(options.cfg_options)
    for loader in loaders(cfg):
        if not loader.get('num_workers'):
            loader.persistent_workers = False
    cfg.setdefault('work_dir', str(Path('work_dirs', path.stem)))
    cfg.setdefault('experiment_name', path.stem)
    if options.resume is True or options.resume == 'auto':
        if last_checkpoint(cfg.work_dir):  # else the run starts, from `load_from` if it has one
            cfg.merge_from_dict({'resume': True, 'load_from': None})
    elif options.resume:
        cfg.merge_from_dict({'resume': True, 'load_from': str(options.resume)})
    if options.epochs or options.iters or options.data:
        fit_schedule(cfg, options.epochs, options.iters)
    return cfg


def _spare_transformers_5() -> None:
    """mmpretrain's multimodal models, which mmdet imports too, cannot be defined beside it."""
    if release('transformers') >= (5,) and find_spec('mmpretrain'):
        from mmpretrain.utils import dependency

        dependency.WITH_MULTIMODAL = False


def _limit_workers(cfg: Config) -> None:
    """Leave half the cores to the model."""
    for loader in loaders(cfg):
        if loader.get('num_workers'):
            loader.num_workers = min(loader.num_workers, max(1, default_workers() // 2))


def _overrides(cfg: Config, options: Options) -> dict[str, Any]:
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
    if options.precision:
        for part in filter(cfg.get, ('optim_wrapper', 'val_cfg', 'test_cfg')):
            overrides[f'{part}.dtype'] = PRECISIONS[options.precision]
    return overrides
