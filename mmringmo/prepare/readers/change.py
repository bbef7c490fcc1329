"""Sources with two dates and a change mask per scene."""

from mmringmo.errors import UserError
from mmringmo.prepare.layout import (
    MASK_WORDS,
    by_key,
    labelled_scenes,
    place,
    split_of,
    words,
)
from mmringmo.prepare.legend import CHANGE, Legend, change_legend
from mmringmo.prepare.options import Options
from mmringmo.prepare.readers.segmentation import with_legend
from mmringmo.prepare.scenes import Listing
from mmringmo.prepare.source import IMAGES, File, Source

_ROLES = {
    **dict.fromkeys(['a', 'before', 'pre', 't1', 'time1', 'im1', 'image1'], 'A'),
    **dict.fromkeys(['b', 'after', 'post', 't2', 'time2', 'im2', 'image2'], 'B'),
    **dict.fromkeys([*MASK_WORDS, 'out', 'change'], 'label'),
}


def read_pairs(source: Source, options: Options) -> Listing:
    listing = with_legend(_read(source, options), change_legend(options))
    listing.classes = CHANGE
    return listing


def read_levir_cd(source: Source, options: Options) -> Listing:
    listing = _read(source, options)
    for scene in listing.scenes:
        # Archives unpacked into one folder: the file names start with the split.
        scene.split = scene.split or split_of([scene.image.stem])
    meanings = {'unchanged': range(128), 'changed': range(128, 256)}
    return with_legend(listing, Legend(meanings, as_shown=True))


def _role(file: File) -> tuple[str | None, tuple[str, ...]]:
    """Which of A, B and label a file is, and its folders other than the one that says so."""
    for depth in reversed(range(len(file.folders))):
        if role := _ROLES.get(''.join(words(file.folders[depth]))):
            return role, file.folders[:depth] + file.folders[depth + 1 :]
    return None, file.folders


def _read(source: Source, options: Options) -> Listing:
    found: dict[str | None, list[File]] = {'A': [], 'B': [], 'label': [], None: []}
    for file in source.find(*IMAGES):
        found[_role(file)[0]].append(file)
    for role in ('A', 'B', 'label'):
        if not found[role]:
            raise source.lacks(f'folder {role}/ with images: A/, B/ and label/ are needed')
    first, second, masks = (
        by_key(found[role], lambda file: (place(_role(file)[1]), file.stem.casefold()))
        for role in ('A', 'B', 'label')
    )
    pairs = {image: masks[key] for key, image in first.items() if key in masks}
    listing = labelled_scenes(source, options, found['A'], found['label'], pairs)

    later = {image: second.get(key) for key, image in first.items()}
    for scene in listing.scenes:
        scene.id = '/'.join([*_role(scene.image)[1], scene.image.stem])
        scene.image2 = later[scene.image]
        if not scene.image2 and scene.names.isdisjoint(options.exclude or ()):
            raise UserError(f'{scene.image} has no second date of its name in B/: add that image')
    for key in second.keys() - first.keys():
        listing.drop('second dates without a first', second[key])
    for file in found[None]:
        listing.drop('images outside A/, B/ and label/', file)
    return listing
