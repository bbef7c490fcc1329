"""RingMo-lite, a light remote-sensing encoder, and its FD-MIM pretraining, for OpenMMLab."""

from importlib import import_module

from mmringmo.errors import missing_stack

__version__ = '0.2.0'

# Imported on first use, so that the command line starts without torch.
_PUBLIC = {
    'RingMoLite': 'mmringmo.models',
    'FDMIM': 'mmringmo.models',
    'FDMIMMask': 'mmringmo.datasets.fdmim_mask',
    'Predictor': 'mmringmo.scenes.predictor',
}


def __getattr__(name: str) -> type:
    if name not in _PUBLIC:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    try:
        return getattr(import_module(_PUBLIC[name]), name)
    except ModuleNotFoundError as error:
        raise missing_stack(error) or error from None
