"""Sources with a mask per image: users' own, iSAID and Potsdam."""

import re
from collections.abc import Iterable, Mapping

from mmringmo.errors import UserError
from mmringmo.prepare import classes
from mmringmo.prepare.layout import by_key, in_mask_folder, labelled_scenes, match
from mmringmo.prepare.legend import Legend, chosen_legend
from mmringmo.prepare.options import Options
from mmringmo.prepare.scenes import Listing, Scene
from mmringmo.prepare.source import IMAGES, File, Source

_MASK_ENDING = re.compile(r'[_.-](mask|label|gt)$', re.IGNORECASE)
_IMAGE_ENDING = re.compile(r'[_.-](image|img|sat)$', re.IGNORECASE)
_ISAID_MASK = '_instance_color_rgb'
_POTSDAM_FILE = re.compile(r'top_potsdam_0?(\d+)_0?(\d+)_(\w+)')

POTSDAM_TRAIN = [f'{row}_{column}' for row in range(2, 6) for column in (10, 11, 12)]
POTSDAM_TRAIN += [f'{row}_{column}' for row in (6, 7) for column in range(7, 13)]
POTSDAM_TEST = ['2_13', '2_14', '3_13', '3_14', '7_13']
POTSDAM_TEST += [f'{row}_{column}' for row in (4, 5, 6) for column in (13, 14, 15)]
# For each choice, the products that hold it, with their bands. The first choice is the paper's.
POTSDAM_BANDS: dict[str, dict[str, tuple[int, ...]]] = {
    'irrg': {'irrg': (1, 2, 3), 'rgbir': (4, 1, 2)},
    'rgb': {'rgb': (1, 2, 3), 'rgbir': (1, 2, 3)},
    'rgbir': {'rgbir': (1, 2, 3, 4)},
}
POTSDAM_LABELS = {'eroded': ['label_noboundary'], 'full': ['label']}
_POTSDAM_OFF_PALETTE = ('4_12', '6_7')


def read_masks(source: Source, options: Options) -> Listing:
    images, masks = [], []
    for file in source.find(*IMAGES):
        if in_mask_folder(file) or _MASK_ENDING.search(file.stem):
            masks.append(file)
        elif not (file.folders and file.folders[-1].casefold() == 'segmentationobject'):
            images.append(file)
    if not images or not masks:
        raise source.lacks('images' if masks else 'folder named masks, labels, gt or ann_dir')
    if not (legend := chosen_legend(options)):
        raise UserError(
            f'say what the values in {masks[0]} mean: --classes NAME,NAME,... for the indices '
            '0, 1, ..., or --legend FILE with JSON such as {"water": [0, 0, 255], "land": 1}'
        )

    def stem(file: File) -> str:
        return _IMAGE_ENDING.sub('', _MASK_ENDING.sub('', file.stem))

    pairs = match(images, masks, stem)
    listing = labelled_scenes(source, options, images, masks, pairs, lists='segmentation')
    return with_legend(listing, legend)


def read_isaid(source: Source, options: Options) -> Listing:
    files = source.find(*IMAGES)
    masks = [file for file in files if file.stem.casefold().endswith(_ISAID_MASK)]
    images = [file for file in files if '_instance_' not in file.stem]
    if not images or not masks:
        raise source.lacks(
            'images such as P0002.png, which come from DOTA-v1.0'
            if masks
            else 'semantic masks such as P0002_instance_color_RGB.png'
        )
    named = by_key(masks, lambda file: file.stem[: -len(_ISAID_MASK)])
    pairs = {
        f: named[stem] for stem, f in by_key(images, lambda f: f.stem).items() if stem in named
    }
    listing = labelled_scenes(source, options, images, masks, pairs)
    for scene in listing.scenes:
        scene.id = scene.image.stem
    return with_legend(listing, Legend(classes.ISAID))


def read_potsdam(source: Source, options: Options) -> Listing:
    products: dict[str, dict[str, File]] = {}
    # Where two archives hold a label, the participants' copy is the undamaged one.
    for file in sorted(source.find(*IMAGES), key=lambda f: 'participants' in f.id.casefold()):
        if found := _POTSDAM_FILE.fullmatch(file.stem.casefold()):
            products.setdefault(found[3], {})[f'{found[1]}_{found[2]}'] = file
    if not products:
        raise source.lacks(
            'files such as top_potsdam_2_10_IRRG.tif (tiles that another tool has cut are read '
            'by the kind `masks`)'
        )
    bands, images = _choose(source, products, POTSDAM_BANDS, 'bands', options.bands)
    labels, masks = _choose(source, products, POTSDAM_LABELS, 'labels', options.labels)

    listing = Listing(bands=POTSDAM_BANDS[bands][images], settings=dict(bands=bands, labels=labels))
    if bands != 'irrg':
        listing.partial.append(f'{bands.upper()} bands, where the paper uses IRRG.')
    for tile, image in products[images].items():
        if tile not in POTSDAM_TRAIN + POTSDAM_TEST:
            raise UserError(f'{image} is none of the 38 Potsdam tiles: remove it')
        split = 'train' if tile in POTSDAM_TRAIN else 'test'
        listing.scenes.append(Scene(tile, image, split, label_file=products[masks].get(tile)))
    for tile in products[masks].keys() - products[images].keys():
        listing.drop('label files without an image', products[masks][tile])

    colours = {**classes.POTSDAM, 'ignore': [0, 0, 0]}
    with_legend(listing, Legend(colours))
    for scene in listing.scenes:
        if scene.id in _POTSDAM_OFF_PALETTE and scene.label_file:
            scene.legend = Legend(colours, threshold=True)
            reason = 'masks with known stray colours, read by thresholding each channel at 128'
            listing.findings.add('kept', reason, scene.label_file)
    return listing


def with_legend(listing: Listing, legend: Legend) -> Listing:
    listing.classes, listing.palette = legend.classes, legend.palette
    for scene in listing.scenes:
        scene.legend = legend
    return listing


def _choose(
    source: Source,
    products: dict[str, dict[str, File]],
    choices: Mapping[str, Iterable[str]],
    option: str,
    wanted: object,
) -> tuple[str, str]:
    """The wanted choice, or else the first with the most tiles, and the product that holds it."""
    if wanted is not None and (not isinstance(wanted, str) or wanted not in choices):
        raise UserError(f'for Potsdam, --{option} is one of {", ".join(choices)}, not {wanted!r}')
    candidates = [(c, p) for c in choices if wanted in (None, c) for p in choices[c]]
    if present := [(choice, product) for choice, product in candidates if product in products]:
        return max(present, key=lambda candidate: len(products[candidate[1]]))
    raise source.lacks(
        f'top_potsdam_*_{candidates[0][1]}.tif for the {candidates[0][0]} {option}; it has '
        f'{", ".join(sorted(products))}'
    )
