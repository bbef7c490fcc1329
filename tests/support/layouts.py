"""Tiny synthetic copies of each kind's download: the real folders, file names and label formats.

Objects and regions are painted in their class's colour, so that a test can check that labels
still lie on them after tiling. Pass `tile=64` or so to `prepare` to get more than one tile.
"""

import json
import shutil
from pathlib import Path
from xml.sax.saxutils import escape
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
from PIL import Image, ImageDraw

from mmringmo.prepare import classes
from mmringmo.reports.draw import default_palette

OWN_CLASSES = ('car', 'ship', 'storage tank')
OWN_LEGEND = {'land': [200, 180, 100], 'water': [0, 0, 255], 'forest': [0, 128, 0]}
SIDE = 96


def write_download(kind, folder, *, packed=False, seed=0):
    """Write `kind` into `folder`, and return the options that `prepare` needs for it.

    With `packed`, what is downloaded as zip archives is left in them.
    """
    folder = Path(folder)
    archives = _WRITERS[kind](folder, np.random.RandomState(seed)) or {}
    for name, with_folder in archives.items() if packed else ():
        pack(folder / name, with_folder)
    return {'legend': folder / 'legend.json'} if kind == 'masks' else {}


def pack(folder, with_folder=True):
    """Replace a folder by an archive of it, or of its bare contents."""
    with ZipFile(f'{folder}.zip', 'w', ZIP_DEFLATED) as archive:
        for path in sorted(folder.rglob('*')):
            archive.write(path, path.relative_to(folder.parent if with_folder else folder))
    shutil.rmtree(folder)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding='utf-8')


def noise(random, width=SIDE, height=SIDE, around=(60, 60, 60)):
    return (random.randint(-12, 13, (height, width, 3)) + around).clip(0, 255).astype(np.uint8)


def voc_xml(objects, width=SIDE, height=SIDE):
    """`objects`: (name, (x1, y1, x2, y2)), or with a third item for <difficult>."""
    items = ''.join(
        f'<object><name>{escape(name)}</name>'
        + ''.join(f'<difficult>{value}</difficult>' for value in difficult)
        + '<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>'.format(
            *box
        )
        + '</object>\n'
        for name, box, *difficult in objects
    )
    return f'<annotation>{_size(width, height)}\n{items}</annotation>\n'


def fair1m_xml(objects, width=SIDE, height=SIDE):
    """`objects`: (name, four corners)."""
    items = ''.join(
        '<object><coordinate>pixel</coordinate><type>rectangle</type>'
        f'<possibleresult><name>{name}</name></possibleresult><points>'
        + ''.join(f'<point>{x:.6f},{y:.6f}</point>' for x, y in [*corners, corners[0]])
        + '</points></object>\n'
        for name, corners in objects
    )
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n'
        f'<annotation>{_size(width, height)}<objects>\n{items}</objects></annotation>\n'
    )


def _size(width, height):
    return f'<size><width>{width}</width><height>{height}</height><depth>3</depth></size>'


def _objects(random, names, number, turn):
    """An image with an object in each quarter. Successive `number`s go through all `names`."""
    picture = Image.fromarray(noise(random))
    objects = []
    for quarter in range(4):
        label = (4 * number + quarter) % len(names)
        centre = np.array(divmod(quarter, 2)) * 48 + 24 + random.randint(-3, 4, 2)
        half = random.randint(12, 17), random.randint(7, 11)
        angle = random.uniform(0, np.pi) if turn else 0
        rotation = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        corners = (
            np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * half @ rotation + centre
        ).round()
        colour = tuple(default_palette(len(names))[label])
        ImageDraw.Draw(picture).polygon(corners.ravel().tolist(), colour)
        shape = corners.tolist() if turn else corners[[0, 2]].astype(int).ravel().tolist()
        objects.append((names[label], shape))
    return np.array(picture), objects


def _regions(random, colours):
    """An image and its colour mask, in which every class has some of 8 x 6 blocks."""
    blocks = random.permutation(48).reshape(6, 8) % len(colours)
    mask = np.array(list(colours.values()), np.uint8)[blocks.repeat(16, 0).repeat(16, 1)]
    return noise(random, 128, 96, mask), mask


def _pair(folder, name, random):
    before, mask = noise(random), np.zeros((SIDE, SIDE), np.uint8)
    x, y = random.randint(0, 56, 2)
    mask[y : y + 40, x : x + 40] = 255
    after = np.where(mask[..., None], noise(random, around=(220, 40, 40)), before)
    for role, pixels in (('A', before), ('B', after), ('label', mask)):
        save(folder / role / name, pixels)


def _scene_classes(root, names, file_name, random):
    for name, colour in zip(names, default_palette(len(names)), strict=True):
        for number in range(5):
            save(root / name / file_name(name, number), noise(random, 32, 32, colour))


def _ucm(folder, random):
    root = folder / 'UCMerced_LandUse'
    _scene_classes(root / 'Images', classes.UCM, '{}{:02}.tif'.format, random)
    write(root / 'readme.txt', 'Synthetic.\n')
    return {root.name: True}


def _aid(folder, random):
    _scene_classes(folder / 'AID', classes.AID, lambda c, n: f'{c.lower()}_{n + 1}.jpg', random)
    return {'AID': True}


def _resisc45(folder, random):
    root = folder / 'NWPU-RESISC45'
    _scene_classes(root, classes.RESISC45, lambda c, n: f'{c}_{n + 1:03}.jpg', random)


def _dior(folder, random):
    lists = {'train': [1, 2, 3], 'val': [5863, 5864], 'test': range(11726, 11731)}
    scenes = [(split, f'{number:05}') for split in lists for number in lists[split]]
    for split, numbers in lists.items():
        write(folder / f'ImageSets/Main/{split}.txt', ''.join(f'{n:05}\r\n' for n in numbers))
    for number, (split, name) in enumerate(scenes):
        image, objects = _objects(random, classes.DIOR, number, turn=False)
        save(folder / f'JPEGImages-{"test" if split == "test" else "trainval"}/{name}.jpg', image)
        write(folder / f'Annotations/Horizontal Bounding Boxes/{name}.xml', voc_xml(objects))
        oriented = voc_xml(objects).replace('bndbox', 'robndbox')
        write(folder / f'Annotations/Oriented Bounding Boxes/{name}.xml', oriented)
    return dict.fromkeys(
        ['Annotations', 'ImageSets', 'JPEGImages-trainval', 'JPEGImages-test'], True
    )


def _fair1m(folder, random):
    parts = {
        'train/part1/images': range(4),
        'train/part2/images-1': range(3),
        'train/part2/images-2': range(3, 6),
        'validation/images': range(10),
        'test/images': range(3),
    }
    scenes = [(folder / part, name) for part in parts for name in parts[part]]
    for number, (images, name) in enumerate(scenes):
        image, objects = _objects(random, classes.FAIR1M, number, turn=True)
        opaque = np.full((SIDE, SIDE, number % 2), 255, np.uint8)  # half of the images are RGBA
        save(images / f'{name}.tif', np.dstack([image, opaque]))
        if images.parent.name != 'test':
            write(images.parent / f'labelXml/{name}.xml', fair1m_xml(objects))
    labels = [f'{part}/labelXml' for part in ('train/part1', 'train/part2', 'validation')]
    return dict.fromkeys([*parts, *labels], True)


def _isaid(folder, random):
    archives = {}
    for split, numbers in {'train': [0, 1, 2, 5], 'val': [3, 4], 'test': [6]}.items():
        for number in numbers:
            image, mask = _regions(random, classes.ISAID)
            part = f'{split}/images/part{1 + number % 2}'
            save(folder / f'{part}/images/P{number:04}.png', image)
            archives[part] = False
            if split != 'test':
                masks, instances = (
                    f'{split}/Semantic_masks/images',
                    f'{split}/Instance_masks/images',
                )
                save(folder / f'{masks}/P{number:04}_instance_color_RGB.png', mask)
                save(folder / f'{instances}/P{number:04}_instance_id_RGB.png', noise(random, 128))
                archives |= {masks: True, instances: True}
    return archives


def _potsdam(folder, random):
    for tile in ('2_10', '4_12', '6_7', '7_10', '2_13', '6_15'):
        image, mask = _regions(random, classes.POTSDAM)
        infrared = 255 - image[..., 2:]
        eroded = mask.copy()
        eroded[::16] = eroded[:, ::16] = 0
        if tile == '4_12':  # saved with loss
            mask, eroded = (noise(random, 128, 96, labels) for labels in (mask, eroded))
        if tile == '6_7':
            for labels in (mask, eroded):
                labels[(labels == (255, 255, 0)).all(axis=2)] = (252, 255, 0)
        products = {
            '2_Ortho_RGB': ('RGB', image),
            '3_Ortho_IRRG': ('IRRG', np.dstack([infrared, image[..., :2]])),
            '4_Ortho_RGBIR': ('RGBIR', np.dstack([image, infrared])),
            '5_Labels_all': ('label', mask),
            '5_Labels_all_noBoundary': ('label_noBoundary', eroded),
        }
        for archive, (product, pixels) in products.items():
            save(folder / archive / f'top_potsdam_{tile}_{product}.tif', pixels)
            write(
                folder / archive / f'top_potsdam_{tile}_{product}.tfw', '0.05\n0\n0\n-0.05\n0\n0\n'
            )
    return {archive: 'Ortho' in archive for archive in products}


def _levir_cd(folder, random):
    for split, count in (('train', 4), ('val', 2), ('test', 2)):
        for number in range(1, count + 1):
            _pair(folder / split, f'{split}_{number}.png', random)
    return dict.fromkeys(['train', 'val', 'test'], False)


def _unlabelled(folder, random):
    for number in range(10):
        save(folder / f'flight {number % 2}/{number}.jpg', _regions(random, OWN_LEGEND)[0])


def _folders(folder, random):
    _scene_classes(folder, OWN_CLASSES, lambda _, number: f'{number}.png', random)


def _voc(folder, random):
    for number in range(10):
        image, objects = _objects(random, OWN_CLASSES, number, turn=False)
        save(folder / f'JPEGImages/{number}.jpg', image)
        write(folder / f'Annotations/{number}.xml', voc_xml(objects))


def _coco(folder, random):
    ids = dict(zip(OWN_CLASSES, (1, 3, 7), strict=True))
    for split, numbers in {'train2017': range(6), 'val2017': range(6, 10)}.items():
        images, annotations = [], []
        for number in numbers:
            image, objects = _objects(random, OWN_CLASSES, number, turn=False)
            save(folder / f'{split}/{number}.jpg', image)
            images.append(dict(id=number, file_name=f'{number}.jpg', width=SIDE, height=SIDE))
            for name, (x1, y1, x2, y2) in objects:
                item = dict(id=len(annotations), image_id=number, category_id=ids[name], iscrowd=0)
                annotations.append({**item, 'bbox': [x1, y1, x2 - x1, y2 - y1]})
        categories = [dict(id=ids[name], name=name) for name in ids]
        content = dict(images=images, annotations=annotations, categories=categories)
        write(folder / f'annotations/instances_{split}.json', json.dumps(content))


def _dota(folder, random):
    for number in range(10):
        image, objects = _objects(random, OWN_CLASSES, number, turn=True)
        lines = [
            f'{" ".join(map(str, np.ravel(corners)))} {name.replace(" ", "-")} 0\n'
            for name, corners in objects
        ]
        save(folder / f'images/P{number:04}.png', image)
        write(folder / f'labelTxt/P{number:04}.txt', ''.join(['imagesource:GF\ngsd:0.5\n', *lines]))


def _masks(folder, random):
    for number in range(10):
        image, mask = _regions(random, OWN_LEGEND)
        save(folder / f'images/{number}.jpg', image)
        save(folder / f'masks/{number}.png', mask)
    write(folder / 'legend.json', json.dumps(OWN_LEGEND))


def _pairs(folder, random):
    for number in range(10):
        _pair(folder, f'{number}.png', random)


_WRITERS = {
    'ucm': _ucm,
    'aid': _aid,
    'resisc45': _resisc45,
    'dior': _dior,
    'fair1m': _fair1m,
    'isaid': _isaid,
    'potsdam': _potsdam,
    'levir-cd': _levir_cd,
    'unlabelled': _unlabelled,
    'folders': _folders,
    'voc': _voc,
    'coco': _coco,
    'dota': _dota,
    'masks': _masks,
    'pairs': _pairs,
}
