"""Installing and checking the stack, and finding the files that ship beside the package."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]


def resource_dir(name: str) -> Path:
    """A top-level folder of the repository: a wheel carries its copy in `mmringmo/.mim`."""
    shipped = PACKAGE / '.mim' / name
    return shipped if shipped.is_dir() else PACKAGE.parent / name


def configs_dir() -> Path:
    """The folder of the shipped configs, in a clone, an editable install or a wheel."""
    return resource_dir('configs')
