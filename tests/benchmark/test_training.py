from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import DataLoader

from mmringmo.benchmark import corruption, scenes, stock, training
from mmringmo.benchmark.measure import WrongResult
from mmringmo.benchmark.run import benchmark
from mmringmo.benchmark.settings import Settings
from mmringmo.ops.corruption import Corruption
from mmringmo.tasks import TASKS

CPU = torch.device('cpu')


@pytest.fixture(autouse=True)
def small(monkeypatch):
    """The demo's models. mmpretrain's Swin shifts where ours does not in maps below 224 px."""
    monkeypatch.setattr(scenes, 'TRAINING_SCENES', 6)
    monkeypatch.setattr('mmringmo.benchmark.run.save_plot', lambda *args: None)
    monkeypatch.setattr('mmringmo.benchmark.measure.peak_bytes', lambda *args: 0)
    for task in TASKS:
        size = {'mmpretrain': (1, 224, 224), 'mmseg': (2, 64, 64)}.get(
            TASKS[task].toolbox, (1, 128, 128)
        )
        monkeypatch.setitem(training.CONFIGS, task, f'demo_{task}')
        monkeypatch.setitem(training.SIZES, task, {'cpu': size})


@pytest.mark.parametrize('task', TASKS)
def test_the_stock_model_gives_our_losses_and_trains(task, tmp_path):
    work = training.Work(task, CPU, tmp_path)
    assert work.stock(work.dtype).error < 0.1
    ours = {type(m).__name__ for m in work._stock_model.modules() if 'mmringmo' in m.__module__}
    assert ours.isdisjoint(['RingMoLite', 'AnyBatchNorm', 'RepPointsHead', 'RotatedFCOSHead'])


def test_a_stock_model_with_other_weights_is_not_timed(tmp_path, monkeypatch):
    def spoil(model, device, dtype):
        torch.nn.init.normal_(model.backbone.patch_embed.projection.weight)

    monkeypatch.setattr(stock, 'make_runnable', spoil)
    (result,) = benchmark(Settings(['training'], tasks=['classify'], rounds=1), tmp_path)
    assert 'WrongResult' in result.rows[-1].problem
    assert result.rows[0].median_ms and 0 < result.rows[0].figures['loader wait %'][0] < 100


def test_corruption_is_checked_and_given_as_a_share(tmp_path, monkeypatch, capsys):
    (result,) = benchmark(Settings(['corruption'], rounds=1), tmp_path / 'right')
    part, whole = (row.median_ms for row in result.rows)
    assert f'{part / whole:.1%}' in capsys.readouterr().out

    monkeypatch.setattr(Corruption, '__call__', lambda self, x: (x, x[:, :1] > 0))
    with pytest.raises(WrongResult):
        next(corruption.cases(Settings(), CPU, tmp_path)).contenders[0].build()


def test_batches_loaded_between_samples_are_dropped():
    seen = []
    model = SimpleNamespace(train_step=lambda x, _: seen.append(int(x)) or {'loss': torch.ones(())})
    loader = DataLoader(range(20), num_workers=1)
    loop = training._Loop(model, None, iter(loader), loader.num_workers, None)
    loop.reset()
    loop.step()
    assert seen == [loader.prefetch_factor]
