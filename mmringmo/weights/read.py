"""Finding a checkpoint, and opening it without running any code from it."""

import hashlib
import pickle
import zipfile
from pathlib import Path
from types import SimpleNamespace
from typing import Any
from urllib.parse import urlparse

import torch
from safetensors.torch import load_file

from mmringmo.errors import UserError
from mmringmo.files import StrPath

# The files of a model hub repository, in order of preference.
_HUB_FILES = ('model.safetensors', 'pytorch_model.bin')


def locate(source: StrPath) -> Path:
    """The local file for a path, a folder saved by a hub library, a URL or `hf://NAME`."""
    source = str(source)
    if source.startswith('hf://'):
        return _from_hub(source)
    if source.startswith(('http://', 'https://')):
        return _from_url(source)
    path = Path(source).expanduser()
    for candidate in (path, *(path / name for name in _HUB_FILES)):
        if candidate.is_file():
            return candidate
    raise UserError(f'{source} is not a checkpoint file, a URL or hf://NAME')


def _from_hub(source: str) -> Path:
    from huggingface_hub import hf_hub_download
    from huggingface_hub.utils import EntryNotFoundError

    parts = source.removeprefix('hf://').split('/', 2)
    reasons = []
    for name in parts[2:] or _HUB_FILES:
        try:
            return Path(hf_hub_download('/'.join(parts[:2]), name))
        except (EntryNotFoundError, OSError, ValueError) as error:
            reasons.append(str(error).splitlines()[0])
    raise UserError(f'{source} could not be downloaded ({reasons[0]}): give a local file instead')


def _from_url(url: str) -> Path:
    # Many servers call every checkpoint model.pth, so the whole URL names the cached file.
    digest = hashlib.sha256(url.encode()).hexdigest()[:16]
    path = Path(torch.hub.get_dir(), 'checkpoints', f'{digest}-{Path(urlparse(url).path).name}')
    if not path.is_file():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            torch.hub.download_url_to_file(url, str(path))
        except OSError as error:
            raise UserError(f'{url} could not be downloaded ({error})') from error
    return path


class _Inert(dict):
    """Stands in for a class or function that a pickle names: takes anything, does nothing."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        pass

    def __call__(self, *args: Any, **kwargs: Any) -> '_Inert':
        return _Inert()

    def _discard(self, *args: Any) -> None:
        pass

    __setstate__ = append = extend = _discard


_TENSOR_GLOBALS = {
    ('collections', 'OrderedDict'),
    ('torch._utils', '_rebuild_tensor_v2'),
    ('torch._utils', '_rebuild_parameter'),
}


class _Unpickler(pickle.Unpickler):
    """Builds tensors and plain values. Training checkpoints also hold configs, arguments and
    logs as objects, which `weights_only=True` refuses; here they become inert."""

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) in _TENSOR_GLOBALS:
            return super().find_class(module, name)
        return type(name, (_Inert,), {})


_PICKLE = SimpleNamespace(
    __name__=__name__, Unpickler=_Unpickler, load=lambda file, **kw: _Unpickler(file, **kw).load()
)


def read_checkpoint(source: StrPath) -> dict[str, Any]:
    """The tensors and plain values of a PyTorch or safetensors checkpoint."""
    path = locate(source)
    try:
        is_safetensors = path.suffix.lower() == '.safetensors'
        content = load_file(path) if is_safetensors else _load_pickled(path)
    except Exception as error:  # a damaged pickle can raise anything
        raise UserError(f'{source} is not a readable checkpoint ({error})') from error
    if not isinstance(content, dict) or not content:
        raise UserError(f'{source} holds no state dict: save `model.state_dict()`')
    return content


def _load_pickled(path: Path) -> Any:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if any(name.endswith('constants.pkl') for name in archive.namelist()):
                raise ValueError('it is a TorchScript program, which would run when opened')
    return torch.load(path, map_location='cpu', pickle_module=_PICKLE, weights_only=False)
