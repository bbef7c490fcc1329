"""The registries behind `type='mmringmo.X'`.

A class is looked up in the module of its own name (`RepPointsHead` in `reppoints_head.py`), which
is imported on first use. A config therefore imports only the toolboxes that it needs.
"""

import pkgutil
from importlib import import_module
from typing import Any

from mmengine import registry as root

from mmringmo.errors import missing_stack
from mmringmo.names import name_key


class _Registry(root.Registry):
    def __init__(self, parent: root.Registry, package: str) -> None:
        super().__init__(parent.name, parent=parent, scope='mmringmo')
        self.package = package

    def get(self, key: str) -> Any:
        scope, name = self.split_scope_key(key)
        if scope in (None, self.scope) and name not in self.module_dict:
            try:
                self._import_module_of(name)
            except ImportError as error:
                raise missing_stack(error) or error from None
        return super().get(key)

    def _import_module_of(self, name: str) -> None:
        for module in pkgutil.iter_modules(import_module(self.package).__path__):
            if name_key(module.name) == name_key(name):
                import_module(f'{self.package}.{module.name}')


MODELS = _Registry(root.MODELS, 'mmringmo.models')
DATASETS = _Registry(root.DATASETS, 'mmringmo.datasets')
TRANSFORMS = _Registry(root.TRANSFORMS, 'mmringmo.datasets')
METRICS = _Registry(root.METRICS, 'mmringmo.evaluation')
HOOKS = _Registry(root.HOOKS, 'mmringmo.engine')
LOOPS = _Registry(root.LOOPS, 'mmringmo.engine')
OPTIM_WRAPPERS = _Registry(root.OPTIM_WRAPPERS, 'mmringmo.engine')
MODEL_WRAPPERS = _Registry(root.MODEL_WRAPPERS, 'mmringmo.engine')
