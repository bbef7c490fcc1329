import json
import sys

import pytest
import torch
from PIL import Image

from mmringmo.benchmark import peers
from mmringmo.benchmark.settings import PEERS
from mmringmo.cli import main
from mmringmo.models import RingMoLite
from mmringmo.weights import load_encoder
from tests.support.encoders import assert_agree, randomise

COMMAND = ['benchmark', '--parts', 'encoder', '--out']


@pytest.fixture(autouse=True)
def narrow(monkeypatch):
    for name, value in dict(WIDTH=16, DEPTHS=(2, 2, 1, 1), HEADS=(1, 2, 4, 8)).items():
        monkeypatch.setattr(peers, name, value)


@pytest.mark.parametrize('name', PEERS)
@torch.no_grad()
def test_each_peer_computes_the_same_swin(name, tmp_path):
    pytest.importorskip(name)
    peer = randomise(getattr(peers, name)((224, 224)))
    torch.save(peer.model.state_dict(), tmp_path / 'peer.pth')
    ours = RingMoLite(3, 16, peers.DEPTHS, peers.HEADS, out_indices=(3,)).eval()
    load_encoder(ours, tmp_path / 'peer.pth')
    x = torch.randn(1, 3, 224, 224)
    assert_agree([peer(x)], ours(x), 1e-4)


def test_the_command_writes_every_row_and_names_a_missing_peer(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, 'timm.models.swin_transformer', None)
    options = ['--shapes', '2x40x36', '--precisions', 'bf16', '--rounds', '2']
    assert main([*COMMAND, str(tmp_path / 'a [b]'), *options]) == 0
    (folder,) = (tmp_path / 'a [b]').iterdir()
    results = json.loads((folder / 'results.json').read_text())
    assert results['machine']['versions']['torch'] in torch.__version__
    assert [case['title'] for case in results['cases']] == [
        f'encoder {mode}, 2 x 40 x 36, bf16' for mode in ('inference', 'training')
    ]
    for case in results['cases']:
        rows = {row['name']: row for row in case['rows']}
        assert 'timm' in rows.pop('timm')['problem']
        assert {'ours', 'mmpretrain', 'mmdet', 'torchvision'} <= rows.keys()
        for row in rows.values():
            assert row['problem'] is None
            assert len(row['samples_ms']) == 2 and row['peak_mib'] > 0 and row['error'] > 0
    assert Image.open(folder / 'results.png').width > 500
    printed = capsys.readouterr().out
    assert str(folder) in printed and (folder / 'results.md').read_text() in printed


def test_a_fault_in_our_encoder_fails_the_command(tmp_path, monkeypatch):
    monkeypatch.setattr(RingMoLite, 'forward', lambda self, x: (torch.randn_like(x),))
    options = ['--shapes', '1x32', '--modes', 'inference', '--precisions', 'fp32', '--peers']
    assert main([*COMMAND, str(tmp_path), *options]) == 1


@pytest.mark.parametrize(
    'options', ['--shapes 224', '--shapes 0x224', '--rounds 0', '--peers mmdet --compile timm']
)
def test_a_bad_option_is_named_before_anything_is_written(options, tmp_path, capsys):
    assert main([*COMMAND, str(tmp_path), *options.split()]) == 1
    assert options.split()[-1] in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
