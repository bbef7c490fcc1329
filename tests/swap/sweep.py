"""Swap every stock config: `python tests/swap/sweep.py LOG.jsonl`. Run it again to resume."""

import argparse
import collections
import contextlib
import ctypes
import functools
import gc
import hashlib
import json
import os
import re
import resource
import signal
import tempfile
import time
import traceback
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import mmengine.config.utils
import torch

from mmringmo.errors import UserError
from mmringmo.swap import DoesNotBuild, DoesNotFit, NotPlain, Refusal, source, swap
from mmringmo.swap.building import model_of, workshop
from mmringmo.swap.host import examine
from mmringmo.swap.proof import Trial

TOOLBOXES = ('mmpretrain', 'mmdet', 'mmseg', 'mmrotate')
REFUSALS = {DoesNotBuild: 'does not build', NotPlain: 'not plain', DoesNotFit: 'refused'}
PLAIN = ('proved', 'predict only', 'loss only', 'refused', 'broken')
OUTCOMES = ('no model', 'does not build', 'not plain', *PLAIN)
CPU_SECONDS, MEMORY, BLOCK = 240, 16 * 2**30, 2**14 + 1
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # of glibc
cached_load = functools.cache(mmengine.config.utils.load)


class Hung(BaseException):
    """Not an Exception, which `swap` would take for the model's own."""


def stock_configs():
    names = []
    for toolbox in filter(find_spec, TOOLBOXES):
        folder = Path(find_spec(toolbox).origin).parent / '.mim' / 'configs'
        paths = [path.relative_to(folder) for path in sorted(folder.rglob('*.py'))]
        names += [f'{toolbox}::{path}' for path in paths if '_base_' not in path.parts]
    return names


def family(name):
    return name.partition('/')[0]


def repeated(draw):
    """`draw`, with one block of random numbers repeated through a large tensor."""

    def fill(tensor, *args, **kwargs):
        if tensor.numel() <= BLOCK or not tensor.is_contiguous():
            return draw(tensor, *args, **kwargs)
        flat, rest = tensor.detach().view(-1), tensor.numel() % BLOCK
        block = draw(flat.new_empty(BLOCK), *args, **kwargs)
        flat[rest:].view(-1, BLOCK).copy_(block)
        flat[:rest] = block[:rest]
        return tensor

    return fill


@contextlib.contextmanager
def hurried():
    """Spare what takes most of the time: drawing weights, and parsing each toolbox's index."""
    draws = {name: repeated(getattr(torch.Tensor, name)) for name in ('uniform_', 'normal_')}
    with (
        mock.patch.multiple(torch.Tensor, **draws),
        mock.patch.object(torch.nn.init, 'trunc_normal_', repeated(torch.nn.init.trunc_normal_)),
        mock.patch.object(mmengine.config.utils, 'load', cached_load),
    ):
        yield


def try_swap(name, out):
    try:
        result = swap(name, out, overwrite=True)
    except Refusal as refusal:
        return dict(outcome=REFUSALS[type(refusal)], why=str(refusal).partition('encoder: ')[2])
    outcome = f'{result.proved[0]} only' if result.unproved else 'proved'
    details = dict(wiring=result.wiring, ran=result.proved, notes=result.notes)
    return dict(outcome=outcome, why=result.unproved, **details)


def take_step(name, out):
    """One step of the written file's model and optimiser. It must move what is not frozen."""
    old, cfg = source.read(source.locate(name)), source.read(out)
    with workshop(cfg.get('default_scope')):
        trial = Trial(cfg, examine(model_of(old)))
        optimiser = trial.start()
        stem = trial.holder.backbone.patch_embed.proj.weight
        watched = [stem] if stem.requires_grad else list(trial.model.parameters())
        before = [parameter.clone() for parameter in watched]
        try:
            loss = trial.loss(trial.sizes[0])
        except Exception:
            loss = trial.loss(trial.sizes[1])
        optimiser.update_params(loss)
    assert loss.isfinite(), f'the loss is {loss}'
    assert all(parameter.isfinite().all() for parameter in watched), 'a weight is not finite'
    assert not all(map(torch.equal, before, watched)), 'no weight moved'


def visit(name, out, rows):
    try:
        cfg = source.read(source.locate(name))
    except (UserError, ImportError) as error:
        return dict(outcome='no model', why=str(error))
    digest = hashlib.sha256(repr(cfg['model']).encode()).hexdigest()[:16]
    if any(row.get('model') == digest for row in rows):
        return dict(outcome='same model')
    row = dict(model=digest, **try_swap(name, out))
    stepped = any(r.get('step') == 'taken' and family(r['name']) == family(name) for r in rows)
    if 'loss' in row.get('ran', ()) and cfg.get('optim_wrapper') and not stepped:
        try:
            take_step(name, out)
            row['step'] = 'taken'
        except Exception:
            row['step'] = traceback.format_exc()
    return row


def sweep(names, log, rows):
    def hang(*_):
        raise Hung

    signal.signal(signal.SIGPROF, hang)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    torch.set_flush_denormal(True)
    for option, value in ((M_MMAP_MAX, 0), (M_TRIM_THRESHOLD, 2**31 - 1)):
        ctypes.CDLL(None).mallopt(option, value)  # reuse freed memory: fresh pages are slow
    with tempfile.TemporaryDirectory() as folder, hurried(), log.open('a', buffering=1) as file:
        for number, name in enumerate(names):
            # This row stands if the process dies.
            print(json.dumps(dict(name=name, outcome='broken', why='crashed')), file=file)
            out, start = Path(folder, f'{number}.py'), time.process_time()
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            try:
                row = visit(name, out, rows.values())
            except (Exception, Hung):
                row = dict(outcome='broken', why=traceback.format_exc())
            signal.setitimer(signal.ITIMER_PROF, 0)
            if 'model' in row:  # models hold cycles. What survives need not be searched again
                gc.collect()
                gc.freeze()
            rows[name] = dict(name=name, **row, seconds=round(time.process_time() - start, 2))
            print(json.dumps(rows[name]), file=file)


def report(rows):
    counts = collections.Counter((row['name'].partition(':')[0], row['outcome']) for row in rows)
    print(f'{"":16}', *(f'{name:>10}' for name in (*TOOLBOXES, 'all')))
    for outcome in ('same model', *OUTCOMES):
        line = [counts[toolbox, outcome] for toolbox in TOOLBOXES]
        print(f'{outcome:16}', *(f'{count:10}' for count in (*line, sum(line))))
    plain = [row for row in rows if row['outcome'] in PLAIN]
    ran = sum(bool(row.get('ran')) for row in plain)
    print(f'{ran} of {len(plain)} plain models run forward ({ran / max(len(plain), 1):.1%})')
    print(dict(collections.Counter(row['wiring'] for row in rows if 'wiring' in row)))
    swapped = {family(row['name']) for row in rows if 'wiring' in row}
    stepped = {family(row['name']) for row in rows if row.get('step') == 'taken'}
    print(f'{len(stepped)} of {len(swapped)} families took a step; not', *sorted(swapped - stepped))
    failed = [row['name'] for row in rows if row.get('step', 'taken') != 'taken']
    print(f'{len(failed)} steps failed', *failed)
    return int(bool(failed) or any(row['outcome'] == 'broken' for row in rows))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('log', type=Path)
    parser.add_argument('--only', default='', metavar='REGEX', help='of the configs to visit')
    parser.add_argument('--again', action='store_true', help='visit them even if they are logged')
    args = parser.parse_args()
    os.environ['HF_HUB_OFFLINE'] = '1'
    lines = args.log.read_text().splitlines() if args.log.exists() else []
    rows = {row['name']: row for row in map(json.loads, lines)}
    names = [
        n for n in stock_configs() if re.search(args.only, n) and (args.again or n not in rows)
    ]
    rows = {name: row for name, row in rows.items() if name not in names}
    sweep(names, args.log, rows)
    return report(list(rows.values()))


if __name__ == '__main__':
    raise SystemExit(main())
