"""The files of a source, with each zip archive seen as a folder. Nothing here writes."""

import os
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile

from mmringmo.errors import UserError
from mmringmo.prepare.folder import is_prepared

IMAGES = ('.png', '.jpg', '.jpeg', '.tif', '.tiff', '.bmp', '.webp', '.jp2')
OTHER_IMAGES = ('.gif', '.heic', '.ppm', '.pgm', '.img', '.ntf', '.ecw', '.sid', '.vrt', '.npy')
ARCHIVES = ('.zip', '.rar', '.7z', '.tar', '.gz', '.tgz')
RESULTS_MARK = '.mmringmo-results'  # in a folder that `predict` made: its pictures are no imagery


@dataclass(frozen=True, order=True)
class File:
    folders: tuple[str, ...]  # below the source's root
    stem: str
    suffix: str  # in lower case
    location: str  # as shown to the user
    size: int
    version: int  # changes with the content: a time or a checksum
    archive: ZipFile | None = field(default=None, compare=False, repr=False)
    member: str = ''

    def __str__(self) -> str:
        return self.location

    @property
    def id(self) -> str:
        return '/'.join([*self.folders, self.stem])

    @property
    def raster_path(self) -> str:
        if self.archive:
            return f'/vsizip/{{{self.archive.filename}}}/' + self.member.replace('\\', '/')
        return self.location

    def read_bytes(self) -> bytes:
        if not self.archive:
            return Path(self.location).read_bytes()
        try:
            return self.archive.read(self.member)
        except (BadZipFile, zlib.error, RuntimeError) as error:
            raise UserError(f'{self} cannot be read ({error}): unpack the archive') from error

    def read_text(self) -> str:
        try:
            return self.read_bytes().decode('utf-8-sig')
        except UnicodeDecodeError as error:
            raise UserError(f'{self} is not UTF-8 text ({error}): save it as UTF-8') from error


@dataclass
class Source:
    root: Path
    files: list[File]

    def find(self, *suffixes: str) -> list[File]:
        return [file for file in self.files if file.suffix in suffixes]

    def lacks(self, what: str) -> UserError:
        if packed := self.find(*ARCHIVES):
            return UserError(
                f'{self.root} holds no {what}. Only zip archives are read in place, and not '
                f'those within another: unpack {packed[0]}'
            )
        if others := self.find(*OTHER_IMAGES):
            return UserError(f'{self.root} holds no {what}: convert {others[0]} to TIFF or PNG')
        return UserError(f'{self.root} holds no {what}')


@contextmanager
def open_source(root: Path) -> Iterator[Source]:
    """List a folder, an archive or one image. Hidden files and our own outputs are left out."""
    if not root.exists():
        raise UserError(f'{root} does not exist: name the folder or zip archive with the data')
    loose = list(_walk(root, (), ())) if root.is_dir() else [_loose(root, ())]
    files = [file for file in loose if file.suffix != '.zip']
    twins = defaultdict(list)
    for file in files:
        twins[file.stem, file.size].append(file)

    def is_unpacked(member: File, beside: tuple[str, ...]) -> bool:
        inner = PurePosixPath(member.member).parent.parts
        return any(
            twin.folders[: len(beside)] == beside
            and twin.folders[len(twin.folders) - len(inner) :] == inner
            for twin in twins.get((member.stem, member.size), ())
        )

    with ExitStack() as archives:
        for file in loose:
            if file.suffix == '.zip':
                try:
                    archive = archives.enter_context(ZipFile(file.location))
                except BadZipFile as error:
                    raise UserError(f'{file} is damaged ({error}): download it again') from error
                members = list(_members(archive, (*file.folders, file.stem) * root.is_dir()))
                packed = [m for m in members if not is_unpacked(m, file.folders)]
                if not packed:
                    continue
                # Reading both copies would put one image in two splits.
                if any(m.suffix in IMAGES for m in set(members) - set(packed)):
                    raise UserError(
                        f'{file} lies beside a copy that lacks or has changed {packed[0].member}: '
                        'move the archive or the copy out of the source folder'
                    )
                files += members
        yield Source(root, sorted(files))


def _hidden(names: Iterable[str]) -> bool:
    return any(name.startswith('.') or name == '__MACOSX' for name in names)


def _loose(path: Path, folders: tuple[str, ...]) -> File:
    status = path.stat()
    suffix = path.suffix.lower()
    return File(folders, path.stem, suffix, str(path), status.st_size, status.st_mtime_ns)


def _walk(folder: Path, names: tuple[str, ...], above: tuple[Path, ...]) -> Iterator[File]:
    if (real := folder.resolve()) in above:  # a link back up the tree
        return
    for entry in list(os.scandir(folder)):
        if _hidden([entry.name]):
            continue
        path = Path(entry)
        if entry.is_file():
            yield _loose(path, names)
        elif entry.is_dir() and not is_prepared(path) and not (path / RESULTS_MARK).exists():
            yield from _walk(path, (*names, entry.name), (*above, real))
        elif not path.exists():
            raise UserError(f'{path} is a link to nothing: restore its target or remove it')


def _members(archive: ZipFile, outer: tuple[str, ...]) -> Iterator[File]:
    for info in archive.infolist():
        path = PurePosixPath(info.filename.replace('\\', '/'))
        if info.is_dir() or _hidden(path.parts):
            continue
        inner = path.parent.parts
        folders = outer + inner[1:] if outer[-1:] == inner[:1] else outer + inner
        location = f'{archive.filename}/{path}'
        suffix = path.suffix.lower()
        yield File(
            folders, path.stem, suffix, location, info.file_size, info.CRC, archive, info.filename
        )
