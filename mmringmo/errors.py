"""The one kind of error that is shown to users without a traceback."""


class UserError(ValueError):
    """Bad input or a broken environment. The message names the file, the value and the fix."""


STACK = frozenset(
    {'torch', 'torchvision', 'mmengine', 'mmcv', 'mmpretrain', 'mmdet', 'mmrotate', 'mmseg', 'mim'}
)


def missing_stack(error: ModuleNotFoundError) -> UserError | None:
    """The message for a missing part of the stack, or None if another module is missing."""
    if error.name is None or error.name.split('.')[0] not in STACK:
        return None
    return UserError(f'{error.name} is not installed: run `python -m mmringmo setup`')
