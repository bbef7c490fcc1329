"""The one kind of error that is shown to users without a traceback."""


class UserError(ValueError):
    """Bad input or a broken environment. The message names the file, the value and the fix."""


STACK = frozenset(
    {'torch', 'torchvision', 'mmengine', 'mmcv', 'mmpretrain', 'mmdet', 'mmrotate', 'mmseg', 'mim'}
)


def missing_stack(error: ImportError) -> UserError | None:
    """The message for a missing or broken part of the stack, or None for any other module."""
    if error.name == '_ext':  # mmcv's operators, built for another torch
        return UserError(f'mmcv does not load ({error}): run `python -m mmringmo doctor`')
    if error.name in ('onnx', 'onnxruntime'):
        return UserError(f'{error.name} is not installed: run `pip install {error.name}`')
    if not isinstance(error, ModuleNotFoundError) or (error.name or '').split('.')[0] not in STACK:
        return None
    return UserError(f'{error.name} is not installed: run `python -m mmringmo setup`')
