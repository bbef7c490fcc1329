"""What `prepare` prints at its end."""

import json
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mmringmo.manifest import Manifest
from mmringmo.prepare.kinds import KINDS
from mmringmo.reports.contact_sheet import CONTACT_SHEET

FINDINGS = 'findings.json'
_UNITS = {'classify': 'images', 'segment': 'pixels', 'change': 'pixels'}
_ROLES = {'train': 'training', 'val': 'choosing checkpoints', 'test': 'the score'}


def print_summary(out: Path, manifest: Manifest) -> None:
    console = Console(markup=False, highlight=False, emoji=False)

    def say(line: str) -> None:
        console.print(line, soft_wrap=True)

    if manifest.classes:
        console.print(_classes(manifest))
    console.print(_splits(manifest))
    say(f'Bands: {manifest.bands.count} of {manifest.bands.dtype}')
    say('Settings: ' + (', '.join(f'{k} {v}' for k, v in manifest.settings.items()) or 'none'))
    for sentence in manifest.partial:
        say(f'Partial: {sentence}')
    for name, split in manifest.splits.items():
        absent = [label for label, count in split.per_class.items() if not count]
        if absent and split.labelled:
            say(f'Not in {name}: {", ".join(absent)}')

    findings = json.loads((out / FINDINGS).read_bytes())
    for outcome, reasons in findings.items():
        for reason, files in reasons.items():
            more = f' and {len(files) - 1:,} more' if len(files) > 1 else ''
            say(f'{outcome.title()} {reason} ({sum(files.values()):,}): {min(files)}{more}')
    if any(findings.values()):
        say(f'All those files are listed in {out / FINDINGS}')
    say(f'Check the labels in {out / CONTACT_SHEET}')


def _splits(manifest: Manifest) -> Table:
    expected = KINDS[manifest.kind].expected
    rows = {name: [split.images, split.samples] for name, split in manifest.splits.items()}
    if 'all' in expected:
        rows['all'] = [sum(column) for column in zip(*rows.values(), strict=True)]
    table = Table('Split', box=box.SIMPLE_HEAD)
    for title in ('Images', *['Expected'] * bool(expected), 'Samples'):
        table.add_column(title, justify='right')
    table.add_column('Used for')
    for name in {**rows, **expected}:
        images, samples = rows.get(name, (0, 0))
        wanted = [f'{expected[name]:,}' if name in expected else ''] * bool(expected)
        use = next((_ROLES[role] for role, names in manifest.roles.items() if name in names), '')
        table.add_row(name, f'{images:,}', *wanted, f'{samples:,}', use)
    return table


def _classes(manifest: Manifest) -> Table:
    table = Table(f'Class ({_UNITS.get(manifest.task, "objects")})', box=box.SIMPLE_HEAD)
    splits = {name: split for name, split in manifest.splits.items() if split.labelled}
    for name in splits:
        table.add_column(name, justify='right')
    for label in manifest.classes:
        table.add_row(Text(label), *(f'{split.per_class[label]:,}' for split in splits.values()))
    return table
