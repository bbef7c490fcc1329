"""Reading a folder tree: which label belongs to which image, and which split each is in."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import lru_cache
from pathlib import PureWindowsPath

from mmringmo.errors import UserError
from mmringmo.prepare.options import Options
from mmringmo.prepare.scenes import Listing, Scene
from mmringmo.prepare.source import IMAGES, File, Source

SPLITS = {
    **dict.fromkeys(['train', 'training', 'trainval', 'trainset'], 'train'),
    **dict.fromkeys(['val', 'valid', 'validation', 'valset'], 'val'),
    **dict.fromkeys(['test', 'testing', 'testset'], 'test'),
}
IMAGE_WORDS = frozenset(['image', 'images', 'img', 'imgs', 'jpegimages', 'pngimages'])
MASK_WORDS = frozenset(
    ['mask', 'masks', 'label', 'labels', 'gt', 'ann', 'annotation', 'annotations']
) | {'segmentationclass'}
_CONTENT_WORDS = IMAGE_WORDS | MASK_WORDS | {'dir', 'labeltxt', 'annfiles', 'xml', 'xmls'}
_SUFFIX = re.compile(rf'(?:{"|".join(map(re.escape, IMAGES))})(?:[\s,;]|$)')


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    return tuple(re.findall(r'[^\W\d_]+|\d+', name.casefold()))


def split_of(names: Sequence[str]) -> str | None:
    """The split that the innermost of these folder names speaks of, as in `train2017`."""
    for name in reversed(names):
        found = {SPLITS[word] for word in words(name) if word in SPLITS}
        if found == {'train', 'val'}:
            return 'train'
        if len(found) == 1:
            return found.pop()
    return None


def in_mask_folder(file: File) -> bool:
    """Whether the innermost folder that tells images from masks says masks."""
    for name in reversed(file.folders):
        if not MASK_WORDS.isdisjoint(words(name)):
            return True
        if not IMAGE_WORDS.isdisjoint(words(name)):
            return False
    return False


def place(folders: Iterable[str]) -> tuple[str, ...]:
    """A path without the words for what a folder holds: equal for `x/images` and `x/masks`."""
    return tuple(word for name in folders for word in words(name) if word not in _CONTENT_WORDS)


def by_key(files: Iterable[File], key: Callable[[File], Hashable]) -> dict[Hashable, File]:
    found: dict[Hashable, File] = {}
    for file in files:
        if (other := found.setdefault(key(file), file)) is not file:
            raise UserError(f'{other} and {file} stand for the same scene: remove one of them')
    return found


def match(
    images: Sequence[File], labels: Sequence[File], stem: Callable[[File], str] = lambda f: f.stem
) -> dict[File, File]:
    """Each image's label: the file of its name in the like place, or the only one of its name."""

    def key(file: File) -> Hashable:
        return place(file.folders), stem(file).casefold()

    placed = by_key(labels, key)
    namesakes: dict[str, tuple[list[File], list[File]]] = defaultdict(lambda: ([], []))
    for side, files in enumerate((images, labels)):
        for file in files:
            namesakes[stem(file).casefold()][side].append(file)

    pairs = {}
    for image_key, image in by_key(images, key).items():
        rivals, candidates = namesakes[stem(image).casefold()]
        if image_key in placed:
            pairs[image] = placed[image_key]
        elif len(rivals) == 1 and len(candidates) > 1:
            raise UserError(
                f'{candidates[0]} and {candidates[1]} could both label {image}: remove one of them'
            )
        elif len(rivals) == len(candidates) == 1:
            splits = {split_of(image.folders), split_of(candidates[0].folders)}
            if len(splits - {None}) < 2:
                pairs[image] = candidates[0]
    return pairs


def apply_lists(listing: Listing, source: Source, preferred: str = 'main') -> None:
    """Take the splits from lists such as `train.txt`, unless folders already tell them apart."""
    files = [f for f in source.find('.txt') if f.stem.casefold() in SPLITS]
    files = [f for f in files if f.folders and f.folders[-1].casefold() == preferred] or files
    lists = {file: SPLITS[file.stem.casefold()] for file in files}
    placed = {scene.split for scene in listing.scenes}
    if not lists or (len(placed) > 1 and None not in placed and placed >= set(lists.values())):
        return

    by_ending = defaultdict(list)
    for scene in listing.scenes:
        for ending in _endings(scene.image.id.casefold().split('/')):
            by_ending[ending].append(scene)
    named: dict[str, File] = {}
    trains = False
    # `trainval.txt` speaks only for the images that no other list names.
    for file in sorted(lists, key=lambda f: f.stem.casefold() == 'trainval'):
        for line in dict.fromkeys(filter(None, map(str.strip, file.read_text().splitlines()))):
            trains |= lists[file] == 'train'
            scenes = next(filter(None, map(by_ending.get, _endings(_listed_path(line)))), [])
            if not scenes:
                listing.drop('listed names without an image', f'{file}: {line}')
            for scene in scenes:
                other = named.setdefault(scene.id, file)
                is_union = file.stem.casefold() == 'trainval' and lists[other] == 'val'
                if lists[other] != lists[file] and not is_union:
                    raise UserError(f'{other} and {file} both name {line!r}: keep it in one list')
    if not trains or not named:
        raise UserError(
            f'{files[0]} and any lists beside it name no training image of this source: put one '
            'file name on each line of train.txt, or remove the lists'
        )
    for scene in listing.scenes:
        if scene.id in named:
            scene.split = lists[named[scene.id]]
        else:
            listing.drop('images that no split list names', scene.image)
    listing.scenes = [scene for scene in listing.scenes if scene.id in named]


def _endings(path: Sequence[str]) -> list[tuple[str, ...]]:
    """`a/b/c`, `b/c` and `c`."""
    return [tuple(path[start:]) for start in range(len(path))]


def _listed_path(line: str) -> tuple[str, ...]:
    """The first path, less its suffix, on a line such as `7`, `7.jpg` or `A/7.png B/7.png`."""
    return PureWindowsPath(_SUFFIX.split(line.casefold(), maxsplit=1)[0]).parts


def labelled_scenes(
    source: Source,
    options: Options,
    images: Sequence[File],
    labels: Sequence[File],
    pairs: dict[File, File],
    *,
    lists: str = 'main',
) -> Listing:
    """A scene per image, in the split that its folders, its label's or the lists give it."""
    listing = Listing()
    for image in images:
        label = pairs.get(image)
        split = split_of(image.folders) or (split_of(label.folders) if label else None)
        listing.scenes.append(Scene(image.id, image, split, label_file=label))
    if options.train_ratio is None:
        apply_lists(listing, source, lists)
    for label in sorted(set(labels) - set(pairs.values())):
        listing.drop('label files without an image', label)
    return listing
