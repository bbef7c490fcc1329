"""An optimiser that suits a pretrained transformer."""

from mmringmo.engine.data import nested_dicts
from mmringmo.swap.building import Part
from mmringmo.swap.host import Host

ENCODER_LR = 1e-4
PROBE_LR = 1e-3  # for heads on a frozen encoder
WEIGHT_DECAY = 0.05
TABLES = 'relative_position_bias_table'
# Each is longer than 'backbone', as the longest key that matches a parameter's name decides.
NORMS = ('patch_embed.norm', 'merge.norm', 'backbone.norm', *(f'blocks.{i}.norm' for i in range(6)))
KEPT_RULES = ('bias_decay_mult', 'dwconv_decay_mult', 'flat_decay_mult')


def fit_optimiser(cfg: Part, host: Host) -> list[str]:
    """Edit the optimiser and its schedule, or return why they stay as they are."""
    wrapper = cfg.get('optim_wrapper') or {}
    if 'optimizer' not in wrapper:
        many = 'The optimisers are kept, as there are several.'
        return [many if wrapper else 'The config has no optimiser, so it does not train as it is.']
    old, rules = wrapper['optimizer'], wrapper.get('paramwise_cfg') or {}
    keys = rules.get('custom_keys') or {}
    share = min(keys.get('backbone', {}).get('lr_mult', 1), 1)
    frozen = host.frozen or not share
    lr = PROBE_LR if frozen else ENCODER_LR
    if str(old.get('type')).endswith('AdamW') and 'lr' in old:
        lr = min(old['lr'], lr if frozen else _short(lr / share))
        wrapper['optimizer'] = {'weight_decay': 0.01, **old, 'lr': lr}  # torch's default decay
    else:
        wrapper['optimizer'] = dict(type='AdamW', lr=lr, weight_decay=WEIGHT_DECAY)

    keys = {key: rule for key, rule in keys.items() if any(key in n for n in host.other_names)}
    undecayed: Part = dict(decay_mult=0.0)
    if share != 1:  # a custom key turns `norm_decay_mult` off for all that it matches
        undecayed['lr_mult'] = share
        keys.update(backbone=dict(lr_mult=share), **{key: dict(undecayed) for key in NORMS})
    keys[TABLES] = undecayed
    kept = {rule: rules[rule] for rule in KEPT_RULES if rule in rules}
    if host.tied:
        kept['bypass_duplicate'] = True
    wrapper['paramwise_cfg'] = dict(**kept, norm_decay_mult=0.0, custom_keys=keys)
    if 'constructor' in wrapper:  # layer-wise decay, by the names of the old backbone's layers
        wrapper['constructor'] = 'DefaultOptimWrapperConstructor'
    if old.get('lr') and old['lr'] != lr:
        _scale_rates(cfg, lr / old['lr'])
    return []


def _scale_rates(cfg: Part, factor: float) -> None:
    """Schedulers and hooks state some learning rates outright."""
    for part in nested_dicts([cfg.get('param_scheduler'), cfg.get('custom_hooks')]):
        sets_lr = str(part.get('type')).endswith('LR') or part.get('param_name') == 'lr'
        for key in ('lr', 'eta_min', 'eta_max', 'min_value') if sets_lr else ('lr',):
            if part.get(key) and isinstance(part[key], int | float):
                part[key] = _short(part[key] * factor)


def _short(value: float) -> float:
    return float(f'{value:.4g}')
