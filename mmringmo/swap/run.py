"""`swap`: any mm config in, the same with this encoder out."""

from dataclasses import dataclass
from pathlib import Path

from mmengine import Config

from mmringmo.engine.survival import survival_hooks
from mmringmo.environment import configs_dir
from mmringmo.errors import UserError
from mmringmo.files import StrPath
from mmringmo.swap import source
from mmringmo.swap.building import Part, count_parameters, model_of, sketch, workshop
from mmringmo.swap.host import Host, examine
from mmringmo.swap.optimiser import fit_optimiser
from mmringmo.swap.proof import Proof, Trial
from mmringmo.swap.refusals import DoesNotFit, Refusal, brief
from mmringmo.swap.scaling import fit_scaling
from mmringmo.swap.text import changes, plain
from mmringmo.swap.wiring import STAGES, wirings
from mmringmo.weights import load_encoder


@dataclass
class Swap:
    """What `swap` did. Print it for the command's report."""

    path: Path
    wiring: str  # 'rewired', 'adapted' or 'linear head'
    changes: list[str]
    notes: list[str]
    parameters: tuple[int, int]  # before and after
    proved: list[str]  # the passes that ran: 'predict' and 'loss'
    unproved: dict[str, str]  # the passes that fail here with the old backbone too, and how

    def __str__(self) -> str:
        before, after = (f'{count / 1e6:.2f}M' for count in self.parameters)
        lines = [f'Wrote {self.path} ({self.wiring})', *(f'  {line}' for line in self.changes)]
        lines += [f'Parameters: {before} -> {after}', *self.notes]
        lines.append(f'Ran on synthetic data: {" and ".join(self.proved)}')
        for name, error in self.unproved.items():
            lines.append(f'NOT PROVED: {name} fails here, as with the old backbone ({error})')
        return '\n'.join(lines)


def swap(
    config: StrPath,
    out: StrPath,
    init: StrPath | None = None,
    hf_branch: str | None = 'depthwise',
    overwrite: bool = False,
) -> Swap:
    """Write `out`, a config that inherits `config` and has the encoder as its backbone.

    Args:
        config: A file, or a stock config such as `mmdet::retinanet/retinanet_r50_fpn_1x_coco.py`.
        init: The encoder's start: a path, URL, `hf://NAME` or 'none'. By default ImageNet Swin-T.
        hf_branch: As in `RingMoLite`; 'none' or None for plain Swin-T.

    Raises:
        Refusal: The model cannot take the encoder. Nothing is written.
    """
    path, out = source.locate(config), Path(out)
    if out.suffix != '.py' or out.is_dir():
        raise UserError(f'{out} must be the name of a .py file')
    old = source.read(path, out)
    if out.exists() and not overwrite:
        raise UserError(f'{out} exists: give another name, or --overwrite')
    encoder = _encoder(init, hf_branch)
    scope = old.get('default_scope') or source.toolbox_of(config)
    try:
        with workshop(scope):
            new, result = _swap(old, encoder, out)
    except Refusal as refusal:
        raise type(refusal)(f'{config} cannot take the encoder: {refusal}') from refusal
    source.write(out, config, old, new, scope)
    return result


def _encoder(init: StrPath | None, hf_branch: str | None) -> Part:
    encoder = plain(Config.fromfile(configs_dir() / '_base_' / 'encoder.py').model.backbone)
    encoder['hf_branch'] = None if hf_branch == 'none' else hf_branch
    if init == 'none':
        encoder['init_cfg'] = None
    elif init and '://' in str(init):
        encoder['init_cfg']['checkpoint'] = str(init)
    elif init:
        encoder['init_cfg']['checkpoint'] = str(Path(init).expanduser().resolve())
    return encoder


def _swap(old: Part, encoder: Part, out: Path) -> tuple[Part, Swap]:
    host = examine(model_of(old))
    backbone = host.holder(old['model'])['backbone']
    if 'RingMoLite' in str(backbone.get('type')):
        raise Refusal('it has this encoder already')
    if host.bands != 3:
        encoder['in_channels'] = host.bands
    if backbone.get('with_cp'):
        encoder['with_cp'] = True
    if host.frozen:
        encoder['frozen_stages'] = len(STAGES)

    new = plain(old)
    _start_afresh(new, host, out)
    notes = [*fit_scaling(new, host), *fit_optimiser(new, host)]
    hooks = new.get('default_hooks') or {}
    for name, hook in survival_hooks(Config(plain(old))).items():
        hooks[name] = {**hooks.get(name, {}), **hook}
    new['default_hooks'] = hooks

    wiring, trial, proof = _first_that_runs(old, new, host, encoder)
    new['model'] = trial.cfg['model']
    if (start := encoder['init_cfg']) and '://' not in start['checkpoint']:
        load_encoder(trial.holder.backbone, start['checkpoint'])
    if proof.idle:
        wrapper = new.get('model_wrapper_cfg') or new
        wrapper['find_unused_parameters'] = True
    parameters = (host.parameters, count_parameters(sketch(model_of(new))))
    changed = list(changes(old, new))
    return new, Swap(out, wiring, changed, notes, parameters, proof.passed, proof.errors)


def _start_afresh(cfg: Part, host: Host, out: Path) -> None:
    """Leave behind the old model's weights and its run."""
    for part in (cfg['model'], host.holder(cfg['model'])):
        # An `init_cfg` of the whole model would also redraw the H-F branch, which starts at zero.
        part.update(dict.fromkeys(filter(part.get, ('pretrained', 'init_cfg'))))
    fresh = dict(load_from=None, resume=False, experiment_name=out.stem)
    fresh['work_dir'] = f'work_dirs/{out.stem}'
    cfg.update({key: value for key, value in fresh.items() if cfg.get(key)})


def _first_that_runs(old: Part, new: Part, host: Host, encoder: Part) -> tuple[str, Trial, Proof]:
    """One pass must run. The other may fail only as it does with the old backbone."""
    failure = 'its heads take tokens or vectors that the encoder does not give'
    for wiring, model in wirings(new['model'], host, encoder):
        try:
            trial = Trial({**new, 'model': model}, host)
            trial.start()
        except Exception as error:  # a model's code can raise anything
            failure = f'the model does not build around it ({brief(error)})'
            continue
        proof = trial.prove()
        original = Trial(old, host).prove(proof.errors) if proof.errors else Proof()
        for name, error_text in proof.errors.items():
            if error_text != original.errors.get(name):
                failure = f'the {name} pass fails with it ({error_text})'
                break
        else:
            if not proof.passed:
                raise DoesNotFit(
                    f'nothing can be proved, as no pass runs here with the old backbone either '
                    f'({next(iter(proof.errors.values()))}): change it by hand'
                )
            return wiring, trial, proof
    raise DoesNotFit(failure)
