"""From the written scenes to the indexes and counts of each split."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from mmringmo.errors import UserError
from mmringmo.manifest import IGNORE, Split, index_path, write_index
from mmringmo.prepare.folder import remove_leftovers
from mmringmo.prepare.scenes import Scene
from mmringmo.prepare.writer import Plan, Written


def write_indexes(
    out: Path, scenes: Sequence[Scene], written: Mapping[str, Written], plan: Plan
) -> dict[str, Split]:
    _check_labels(scenes, written, plan)
    splits = {}
    for name in ('train', 'val', 'test'):
        members = [written[scene.id] for scene in scenes if scene.split == name]
        for whole in (False, True):  # an earlier attempt may have had other splits
            index_path(out, name, scenes=whole).unlink(missing_ok=True)
        if not members:
            continue
        records = [record for member in members for record in member.records]
        if not records:
            example = next(scene.image for scene in scenes if scene.split == name)
            raise UserError(
                f'{example} and any other {name} images hold nothing but missing or ignored '
                'pixels: leave them out with --exclude'
            )
        write_index(index_path(out, name), records)
        if wholes := [member.whole for member in members if member.whole]:
            write_index(index_path(out, name, scenes=True), wholes)
        counts = [sum(column) for column in zip(*(m.counts for m in members), strict=True)]
        if plan.task == 'change':
            counts = [counts[0], sum(counts[1:])]
        per_class = dict(zip(plan.classes, counts, strict=True))
        labelled = plan.task != 'pretrain' and (name != 'test' or name in plan.scored)
        splits[name] = Split(len(members), per_class, len(records), labelled)
    remove_leftovers(out, {file for result in written.values() for file in result.files()})
    return splits


def _check_labels(scenes: Sequence[Scene], written: Mapping[str, Written], plan: Plan) -> None:
    """Catch labels that are each valid but, taken together, cannot be what was meant."""
    counts = np.array([written[scene.id].counts for scene in scenes], np.int64)
    used = counts.sum(axis=0) > 0
    example = next((scene.label_file for scene in scenes if scene.label_file), None)
    if plan.task.startswith('detect') and not used.any():
        raise UserError(f'{example} and the other label files hold no object with an area')
    if plan.task == 'change' and used[1:].sum() > 1:
        one, bright = (scenes[int(counts[:, label].argmax())].label_file for label in (1, 2))
        raise UserError(
            f'{one} marks pixels with 1 and {bright} with 255, which could be change or ignored: '
            'say which with --legend, as in {"unchanged": 0, "changed": 1, "ignore": 255}'
        )
    if plan.task in ('segment', 'change') and used.sum() < 2:
        raise UserError(
            f'{example} and the other masks hold fewer than two classes. With --classes, {IGNORE} '
            'is ignored, and LEVIR-CD marks change with 255: for other values use the kind '
            '`masks` or `pairs` with --legend, as in {"background": 0, "building": 255}'
        )
