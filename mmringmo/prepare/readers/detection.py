"""Sources with a label file of boxes per image: VOC, DOTA, DIOR and FAIR1M."""

from collections.abc import Callable, Hashable, Sequence

from mmringmo.prepare import classes
from mmringmo.prepare.classes import ClassIndex
from mmringmo.prepare.layout import (
    SPLITS,
    by_key,
    labelled_scenes,
    match,
    split_of,
    words,
)
from mmringmo.prepare.options import Options
from mmringmo.prepare.readers.label_files import parse_dota, parse_fair1m, parse_voc
from mmringmo.prepare.scenes import Listing, Objects
from mmringmo.prepare.source import IMAGES, File, Source

_NOT_LABELS = {*SPLITS, 'readme', 'classes', 'license'}


def read_voc(source: Source, options: Options) -> Listing:
    # A full VOC tree also holds masks under the images' names.
    images = [
        file
        for file in source.find(*IMAGES)
        if not (file.folders and file.folders[-1].casefold().startswith('segmentation'))
    ]
    return _read(source, options, images, _xml(source), 'VOC .xml', parse_voc, options.classes)


def read_dota(source: Source, options: Options) -> Listing:
    labels = [file for file in source.find('.txt') if file.stem.casefold() not in _NOT_LABELS]
    images = source.find(*IMAGES)
    return _read(source, options, images, labels, 'DOTA .txt', parse_dota, options.classes)


def read_dior(source: Source, options: Options) -> Listing:
    labels = [f for f in _xml(source) if not any('oriented' in words(name) for name in f.folders)]
    images = list(by_key(source.find(*IMAGES), lambda file: file.stem).values())
    listing = _read(source, options, images, labels, 'horizontal .xml', parse_voc, classes.DIOR)
    for scene in listing.scenes:
        scene.id = scene.image.stem
        if not scene.split and scene.id.isdecimal():  # a merged copy without the lists
            scene.split = 'train' if int(scene.id) <= 11725 else 'test'
    return listing


def read_fair1m(source: Source, options: Options) -> Listing:
    def key(file: File) -> Hashable:
        """Numbers start again in each split, and in each part of the training split."""
        split = split_of(file.folders) or 'train'
        path = [word for name in file.folders for word in words(name)]
        part = path[path.index('part') :][:2] if 'part' in path and split == 'train' else []
        return '/'.join(filter(None, [split, ''.join(part), file.stem]))

    images, labels = by_key(source.find(*IMAGES), key), by_key(_xml(source), key)
    if not images or not labels:
        raise source.lacks('FAIR1M images' if labels else 'FAIR1M .xml labels')
    pairs = {image: labels[name] for name, image in images.items() if name in labels}
    listing = labelled_scenes(source, options, [*images.values()], [*labels.values()], pairs)
    for scene in listing.scenes:
        scene.id = str(key(scene.image))
        scene.split = scene.split or 'train'
    return _parse(listing, parse_fair1m, classes.FAIR1M)


def name_classes(listing: Listing, known: Sequence[str] | None) -> Listing:
    """Settle the classes, and give every object its class's own spelling."""
    names = (name for scene in listing.scenes if scene.objects for name in scene.objects.names)
    index = ClassIndex(known) if known else ClassIndex.of(names)
    listing.classes = index.classes
    for scene in listing.scenes:
        if objects := scene.objects:
            spelled = {n: index.classes[index.label(n, scene.label_file)] for n in {*objects.names}}
            objects.names = [spelled[name] for name in objects.names]
    return listing


def _xml(source: Source) -> list[File]:
    return [file for file in source.find('.xml') if not file.stem.casefold().endswith('.aux')]


def _read(
    source: Source,
    options: Options,
    images: list[File],
    labels: list[File],
    label_format: str,
    parse: Callable[[File], Objects],
    known: Sequence[str] | None,
) -> Listing:
    if not images or not labels:
        raise source.lacks('images' if labels else f'{label_format} labels')
    listing = labelled_scenes(source, options, images, labels, match(images, labels))
    return _parse(listing, parse, known)


def _parse(
    listing: Listing, parse: Callable[[File], Objects], known: Sequence[str] | None
) -> Listing:
    for scene in listing.scenes:
        if scene.label_file:
            scene.objects = parse(scene.label_file)
    return name_classes(listing, known)
