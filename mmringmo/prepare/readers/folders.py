"""Images alone: in a folder per class, or without labels."""

from collections.abc import Sequence

from mmringmo.errors import UserError
from mmringmo.prepare.classes import ClassIndex
from mmringmo.prepare.layout import SPLITS, apply_lists, by_key, in_mask_folder, place, split_of
from mmringmo.prepare.options import Options
from mmringmo.prepare.scenes import Listing, Scene
from mmringmo.prepare.source import IMAGES, File, Source


def read_unlabelled(source: Source, options: Options) -> Listing:
    listing = Listing()
    for file in source.find(*IMAGES):
        if in_mask_folder(file) and not place(file.folders[-1:]):
            listing.drop('images in a folder of masks or labels', file)
        else:
            listing.scenes.append(Scene(file.id + file.suffix, file))
            if split_of(file.folders) in ('val', 'test'):
                reason = 'images from val or test folders, which will flatter a score on them'
                listing.findings.add('kept', reason, file)
    if not listing.scenes:
        raise source.lacks(f'images ({" ".join(IMAGES)})')
    return listing


def read_benchmark(source: Source, options: Options, known: Sequence[str]) -> Listing:
    """UCM, AID or RESISC45. They have no official split, so that of a copy is not used."""
    listing, index = Listing(), ClassIndex(known)
    found = {}
    for file in source.find(*IMAGES):
        if file.folders and file.folders[-1] in index:
            found[file] = known[index.label(file.folders[-1], file)]
        else:
            listing.drop("images outside the benchmark's class folders", file)
    if not found:
        raise source.lacks(f'class folders such as {known[0]}/ with images in them')
    by_key(found, lambda file: (found[file], file.stem))

    present = set(found.values())
    listing.classes = [name for name in known if name in present]
    if missing := [name for name in known if name not in present]:
        listing.partial.append(
            f'{len(present)} of the {len(known)} classes; missing: {", ".join(missing)}.'
        )
    for file, name in found.items():
        listing.scenes.append(Scene(f'{name}/{file.stem}', file, label=listing.classes.index(name)))
    return listing


def read_folders(source: Source, options: Options) -> Listing:
    """`CLASS/**/image` or `SPLIT/CLASS/**/image`, below any folders that hold all the rest."""
    listing = Listing()
    images = _inside(source.find(*IMAGES), 0, listing)
    if not images:
        raise source.lacks('class folders with images in them')
    depth = 0
    while len(level := {file.folders[depth] for file in images}) == 1:
        if not any(len(file.folders) > depth + 1 for file in images):
            break
        depth += 1
        images = _inside(images, depth, listing)

    # `train` with images right in it is a class, such as that of trains.
    splits = {
        file.folders[depth]
        for file in images
        if len(file.folders) > depth + 1 and file.folders[depth].casefold() in SPLITS
    }
    if splits:
        if others := sorted(name for name in level if name.casefold() not in SPLITS):
            raise UserError(
                f'{source.root} holds {others[0]}/ beside the split folder {min(splits)}/: '
                'move it into a split or out of the source'
            )
        depth += 1
        images = _inside(images, depth, listing)
    elif len(level) > 1 and all(name.casefold() in SPLITS for name in level):
        raise source.lacks(f'class folders within {", ".join(sorted(level))}')

    names = (file.folders[depth] for file in images)
    index = ClassIndex(options.classes) if options.classes else ClassIndex.of(names)
    listing.classes = index.classes
    if len(index.classes) < 2:
        raise source.lacks(f'second class folder beside {index.classes[0]}/')
    for file in images:
        split = SPLITS[file.folders[depth - 1].casefold()] if splits else None
        label = index.label(file.folders[depth], file)
        listing.scenes.append(Scene(file.id + file.suffix, file, split, label=label))
    if options.train_ratio is None:
        apply_lists(listing, source)
    return listing


def _inside(images: list[File], depth: int, listing: Listing) -> list[File]:
    for file in images:
        if len(file.folders) <= depth:
            listing.drop('images outside the class folders', file)
    return [file for file in images if len(file.folders) > depth]
