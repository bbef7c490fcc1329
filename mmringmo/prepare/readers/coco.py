"""COCO detection files: one for all images, or one per split."""

import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from mmringmo.errors import UserError
from mmringmo.names import name_key
from mmringmo.prepare.layout import split_of
from mmringmo.prepare.options import Options
from mmringmo.prepare.readers.detection import name_classes
from mmringmo.prepare.readers.label_files import flag, make_objects, numbers, stated_size
from mmringmo.prepare.scenes import Listing, Scene
from mmringmo.prepare.source import IMAGES, File, Source


def read_coco(source: Source, options: Options) -> Listing:
    images = defaultdict(list)
    for image in source.find(*IMAGES):
        images[(image.stem + image.suffix).casefold()].append(image)

    scenes: dict[File, Scene] = {}
    declared: dict[str, str] = {}
    for file in source.find('.json'):
        if file.stem.startswith(('captions_', 'person_keypoints_')):
            continue
        try:
            content = json.loads(file.read_bytes())
            if not isinstance(content, dict) or 'images' not in content:
                continue
            for scene in _scenes(file, content, images):
                if (other := scenes.setdefault(scene.image, scene)) is not scene:
                    raise UserError(
                        f'{other.label_file} and {file} both list {scene.image}: list it once'
                    )
            for category in content.get('categories', []):
                declared.setdefault(name_key(_name(category)), _name(category))
        except UserError:
            raise
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise UserError(f'{file} is not a valid COCO file ({error!r}): repair it') from error
    if not scenes:
        raise source.lacks('COCO .json file with a list of "images"')

    listing = Listing(list(scenes.values()))
    for image in source.find(*IMAGES):
        if image not in scenes:
            listing.drop('images that no COCO file lists', image)
    return name_classes(listing, options.classes or list(declared.values()))


def _scenes(file: File, content: dict[str, Any], images: dict[str, list[File]]) -> Iterator[Scene]:
    categories = _by_id(content.get('categories', []), 'categories', file)
    entries = _by_id(content['images'], 'images', file)
    rows = defaultdict(list)
    for number, item in enumerate(content.get('annotations', []), 1):
        where = f'{file}, annotation {number},'
        for key, known in (('image_id', entries), ('category_id', categories)):
            if str(item[key]) not in known:
                raise UserError(
                    f'{where} has the {key} {item[key]!r}, which the file does not list'
                )
        x, y, width, height = numbers(item['bbox'], 4, where)
        name = _name(categories[str(item['category_id'])])
        ignore = flag(item.get('iscrowd'), where) or flag(item.get('ignore'), where)
        rows[str(item['image_id'])].append(([x, y, x + width, y + height], name, ignore))

    split = split_of([*file.folders, file.stem])
    for image_id, entry in entries.items():
        image = _locate(entry['file_name'], file, split, images)
        scene = Scene(image.id + image.suffix, image, split or split_of(image.folders))
        if 'annotations' in content:
            size = stated_size(entry.get('width'), entry.get('height'), file)
            scene.label_file, scene.objects = file, make_objects(rows[image_id], 4, size)
        yield scene


def _name(category: dict[str, Any]) -> str:
    if category['name'] is None or not name_key(name := ' '.join(str(category['name']).split())):
        raise ValueError(f'category {category["id"]} has no name')
    return name


def _by_id(items: list[dict[str, Any]], what: str, file: File) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for item in items:
        if found.setdefault(str(item['id']), item) is not item:
            raise UserError(f'{file} gives two {what} the id {item["id"]!r}: number them apart')
    return found


def _locate(name: str, file: File, split: str | None, images: dict[str, list[File]]) -> File:
    """The image of this name. Among namesakes, the entry's folders decide, then the split."""
    path = PureWindowsPath(name.strip())
    found, folders = images.get(path.name.casefold(), []), path.parent.parts
    for fits in (
        lambda image: image.folders[len(image.folders) - len(folders) :] == folders,
        lambda image: split_of(image.folders) == split,
        lambda image: image.folders[: len(file.folders)] == file.folders,
    ):
        found = list(filter(fits, found)) or found
    if not found:
        raise UserError(f'{file} lists {name!r}, which is not in the source: add the image')
    if len(found) > 1:
        raise UserError(f'{name!r} in {file} could be {found[0]} or {found[1]}: add its folder')
    return found[0]
