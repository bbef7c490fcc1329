"""Which scenes are used, which split each is in, and what each split is for."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from mmringmo.errors import UserError
from mmringmo.prepare.kinds import Kind
from mmringmo.prepare.options import Options
from mmringmo.prepare.readers.label_files import make_objects
from mmringmo.prepare.scenes import Listing, Scene
from mmringmo.splits import split_per_class

_COORDINATES = {'detect': 4, 'detect-rotated': 8}
_FEWEST_FOR_VAL = 10


def select_scenes(listing: Listing, kind: Kind, options: Options) -> list[Scene]:
    """Apply `--exclude` and `--missing-labels`. Returns the test scenes with private labels."""
    excluded = set(options.exclude or ())
    if unknown := excluded.difference(*(scene.names for scene in listing.scenes)):
        raise UserError(f'--exclude names {min(unknown)!r}, but no image has that name')
    private = not any(scene.label_file for scene in listing.scenes if scene.split == 'test')
    coordinates = _COORDINATES.get(kind.task)

    kept, unlabelled, missing = [], [], []
    for scene in sorted(listing.scenes, key=lambda scene: scene.id):
        if scene.names & excluded:
            listing.drop('images named by --exclude', scene.image)
        elif scene.label_file or kind.task in ('pretrain', 'classify'):
            kept.append(scene)
        elif private and scene.split == 'test' and not coordinates:
            listing.drop('test images, which have no masks', scene.image)
        elif private and scene.split == 'test':
            listing.findings.add('kept', 'test images without labels, not scored', scene.image)
            unlabelled.append(scene)
        elif options.missing_labels == 'skip':
            listing.drop('images without a label file', scene.image)
        elif options.missing_labels == 'empty' and coordinates:
            listing.findings.add('kept', 'images without a label file, as empty', scene.image)
            kept.append(scene)
        else:
            missing.append(scene)
    if missing:
        empty = ', or `empty` if they hold no objects' if coordinates else ''
        raise UserError(
            f'{missing[0].image} has no label file of its name (images without one: '
            f'{len(missing)}): add the labels, or pass `--missing-labels skip`{empty}'
        )
    if not kept:
        raise UserError(f'no labelled image is left of {len(listing.scenes)}: nothing to train on')
    for scene in kept + unlabelled if coordinates else ():
        scene.objects = scene.objects or make_objects([], coordinates or 0)
    listing.scenes = kept
    return unlabelled


def assign_splits(
    listing: Listing, kind: Kind, options: Options, digests: Mapping[str, str], has_test: bool
) -> dict[str, list[str]]:
    """Give every scene a split, and return the roles. `has_test`: the name 'test' is taken."""
    scenes = listing.scenes
    given = Counter(scene.split for scene in scenes)
    _compare(listing, kind, given)
    is_official = bool(kind.expected) and 'all' not in kind.expected

    def draw(pool: list[Scene], ratio: float, rest: str) -> list[Scene]:
        """Move all but `ratio` of `pool` into the split `rest`."""
        labels = [scene.label or 0 for scene in pool]
        groups = [digests.get(scene.id, scene.id) for scene in pool]
        moved = [
            pool[i] for i in np.flatnonzero(~split_per_class(labels, groups, ratio, options.seed))
        ]
        for scene in moved:
            scene.split = rest
        listing.settings['seed'] = options.seed
        return moved

    if options.train_ratio is None and len(given) > 1 and None in given:
        stray = next(scene for scene in scenes if not scene.split)
        raise UserError(
            f'{stray.image} is in no train, val or test folder, as other images are: move it'
            + ('' if is_official else ', or draw a new split with --train-ratio')
        )
    if options.train_ratio is not None or len(given) == 1:
        if len(given) > 1:
            reason = "images whose split is drawn anew by --train-ratio, whatever the source's"
            listing.findings.add('kept', reason, 'all', len(scenes))
        train = options.train_ratio or kind.train_ratio
        val = options.val_ratio
        if val is None:
            val = kind.val_ratio if len(scenes) >= _FEWEST_FOR_VAL else 0
            val = min(val, (1 - train) / 3)
            train += 0 if options.train_ratio else kind.val_ratio - val
        if val and train + val > 1 - 1e-9:
            raise UserError(f'--train-ratio {train} and --val-ratio {val} leave nothing to test on')
        for scene in scenes:
            scene.split = 'train'
        scored = 'val' if has_test or (is_official and 'test' not in kind.expected) else 'test'
        held_out = draw(scenes, train, scored)
        if val and scored == 'test':
            draw(held_out, 1 - val / (1 - train), 'val')
            listing.settings['val_ratio'] = round(val, 6)
        listing.settings['train_ratio'] = round(train, 6)
        if is_official and held_out:
            listing.partial.append(
                f'Without the official splits, {len(held_out)} of its {len(scenes)} scenes are '
                'set aside for scoring.'
            )
    elif 'train' not in given:
        raise UserError(f'the source has {" and ".join(map(str, given))} images but none in train')
    elif options.val_ratio:
        if 'val' in given:
            raise UserError('the source has its own val split: drop --val-ratio')
        draw([s for s in scenes if s.split == 'train'], 1 - options.val_ratio, 'val')
        listing.settings['val_ratio'] = options.val_ratio

    present = {scene.split for scene in scenes}
    if kind.roles and 'test' in present:
        return {role: [s for s in names if s in present] for role, names in kind.roles.items()}
    tested = ['test'] if 'test' in present else ['val'] * ('val' in present)
    if not tested and kind.task != 'pretrain':
        listing.partial.append('No scene is set aside, so a model trained on it cannot be scored.')
    chooses = 'val' in present and tested != ['val']
    return {'train': ['train'], 'val': ['val'] * chooses, 'test': tested}


def _compare(listing: Listing, kind: Kind, given: Counter[str | None]) -> None:
    for split, expected in kind.expected.items():
        found = given.total() if split == 'all' else given[split]
        if found not in (expected, expected * kind.crops):
            name = 'images' if split == 'all' else f'{split} images'
            listing.partial.append(f'{found:,} {name}, where the benchmark has {expected:,}.')
