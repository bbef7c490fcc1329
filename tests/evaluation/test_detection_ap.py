import zipfile
from multiprocessing.pool import ThreadPool
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
import torch
from mmdet.evaluation import eval_map
from mmengine.logging import MessageHub
from PIL import Image

from mmringmo.datasets.detection_dataset import DetectionDataset
from mmringmo.datasets.rotated_detection_dataset import RotatedDetectionDataset
from mmringmo.errors import UserError
from mmringmo.evaluation.average_precision import average_precision
from mmringmo.evaluation.detection_ap import DetectionAP
from mmringmo.manifest import Manifest
from mmringmo.prepare import prepare
from tests.support.detections import corners, random_objects
from tests.support.layouts import voc_xml, write, write_download


def dataset_of(root, **options):
    rotated = Manifest.load(root).task == 'detect-rotated'
    return (RotatedDetectionDataset if rotated else DetectionDataset)(root, 'test', **options)


def truth(tile):
    """The tile's labels as a detector would give them, fragments too."""
    boxes = torch.tensor([item['bbox'] for item in tile['instances']]).float()
    if boxes.shape[-1] == 8:
        boxes = pytest.importorskip('mmrotate.structures.bbox').qbox2rbox(boxes)
    else:
        boxes = boxes.reshape(-1, 4)
    labels = torch.tensor([item['bbox_label'] for item in tile['instances']], dtype=torch.long)
    return dict(bboxes=boxes, scores=torch.ones(len(labels)), labels=labels)


def score(dataset, detect=truth):
    metric = DetectionAP()
    metric.dataset_meta = dataset.metainfo
    for tile in map(dataset.get_data_info, range(len(dataset))):
        metric.process(None, [{'img_id': tile['img_id'], 'pred_instances': detect(tile)}])
    assert metric.evaluate(len(dataset)) == metric.scores.overall
    return metric.scores


def without(label):
    def detect(tile):
        found = truth(tile)
        return {key: value[found['labels'] != label] for key, value in found.items()}

    return detect


@pytest.fixture(scope='module')
def benchmarks(tmp_path_factory):
    root = tmp_path_factory.mktemp('benchmarks')
    for kind in ('dior', 'fair1m'):
        write_download(kind, root / 'downloads' / kind)
        prepare(kind, root / 'downloads' / kind, root / kind, tile=40, overlap=12)
    return root


def own_data(folder, kind, difficult=0.0, **options):
    """Four crowded scenes to score, with the classes a and b; only training has the class c."""
    rng = np.random.default_rng(0)
    for number, split in enumerate(['train', 'test', 'test', 'test', 'test']):
        quads = corners(random_objects(rng, 300, 220, kind == 'dota')).round(2)
        names = rng.choice(['a', 'b', 'c'] if split == 'train' else ['a', 'b'], len(quads))
        objects = zip(names, quads, (rng.random(len(quads)) < difficult).astype(int), strict=True)
        path = folder / 'source' / split / str(number)
        if kind == 'dota':
            lines = [' '.join(map(str, [*q.ravel(), name, hard])) for name, q, hard in objects]
            write(path.with_suffix('.txt'), '\n'.join(lines))
        else:
            boxes = [(name, (*q.min(0), *q.max(0)), hard) for name, q, hard in objects]
            write(path.with_suffix('.xml'), voc_xml(boxes, 300, 220))
        Image.new('RGB', (300, 220), (number, 0, 0)).save(path.with_suffix('.png'))
    prepare(kind, folder / 'source', folder / 'data', workers=1, **options)
    return dataset_of(folder / 'data')


@pytest.mark.parametrize(('kind', 'classes'), [('dior', 20), ('fair1m', 37)])
def test_a_benchmarks_ground_truth_scores_100(benchmarks, kind, classes):
    scores = score(dataset_of(benchmarks / kind))
    assert scores.protocol.startswith(kind.upper())
    assert set(scores.overall.values()) == {100}
    assert [row['AP50'] for row in scores.per_class.values()] == [100] * classes


@pytest.mark.parametrize('kind', ['voc', 'dota'])
def test_ground_truth_scores_100_with_objects_longer_than_a_tile(tmp_path, kind):
    scores = score(own_data(tmp_path, kind, difficult=0.1, tile=100, overlap=20))
    assert scores.overall == {'AP50': 100, 'AP50_11pt': 100}
    assert scores.per_class['c']['AP50'] is None
    assert 'No ground truth, so left out of the mean: c.' in scores.notes


def test_real_fair1m_labels_score_100(real_data, tmp_path):
    source = tmp_path / 'source'
    for path in sorted(real_data.glob('oriented/FAIR1M/train/part1/*/*')):
        if int(path.stem) % 4 == 0:
            copy = source / path.parent.name / path.name
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(path.read_bytes())
    prepare('fair1m', source, tmp_path / 'data', tile=256, overlap=50)
    assert set(score(dataset_of(tmp_path / 'data', split='train')).overall.values()) == {100}


@pytest.mark.parametrize('kind', ['voc', 'dota'])
def test_random_predictions_score_as_in_the_stock_toolbox(tmp_path, monkeypatch, kind):
    dataset = own_data(tmp_path, kind, difficult=0.15)
    torch.manual_seed(0)
    predictions, results, annotations = {}, [], []
    for tile in map(dataset.get_data_info, range(len(dataset))):
        boxes, _, labels = truth(tile).values()
        index = torch.randint(len(boxes), (2 * len(boxes),))
        guesses = boxes[index] + torch.randn_like(boxes[index]) * (
            torch.tensor([1.5, 1.5, 0.8, 0.8, 0.1]) if kind == 'dota' else 1.2
        )
        guessed = labels[index] ^ (torch.rand(len(index)) < 0.2).long()
        scores = torch.rand(len(index))
        predictions[tile['img_id']] = dict(bboxes=guesses, scores=scores, labels=guessed)
        table = torch.cat([guesses, scores[:, None]], 1)
        results.append([table[guessed == label].numpy() for label in range(2)])
        hard = torch.tensor([item['ignore_flag'] for item in tile['instances']])
        annotations.append(
            {
                f'{key}{suffix}': value[mask].numpy()
                for key, value in (('bboxes', boxes), ('labels', labels))
                for suffix, mask in (('', ~hard), ('_ignore', hard))
            }
        )

    ours = score(dataset, lambda tile: predictions[tile['img_id']])
    options = dict(logger='silent', nproc=1)
    if kind == 'dota':
        from mmrotate.evaluation import eval_rbbox_map

        # mmrotate's workers are spawned, and each would import the whole stack again.
        context = SimpleNamespace(Pool=ThreadPool)
        monkeypatch.setitem(eval_rbbox_map.__globals__, 'get_context', lambda method: context)
        expected, rows = eval_rbbox_map(results, annotations, use_07_metric=False, **options)
    else:
        expected, rows = eval_map(results, annotations, **options)
    assert 0.1 < expected < 0.9
    assert ours.overall['AP50'] == pytest.approx(100 * expected, abs=1e-3)
    for name, row in zip('ab', rows, strict=True):
        recall, precision = row['recall'], row['precision']
        points = [precision[recall >= k / 10 - 1e-6].max(initial=0) for k in range(11)]
        reference = 100 * np.array([row['ap'], np.mean(points), recall[-1]])
        np.testing.assert_allclose(list(ours.per_class[name].values()), reference, atol=1e-3)


def test_average_precision_by_hand():
    # Precision 1 up to recall 0.1, and 3/4 up to 0.3.
    row = average_precision(np.array([4, 3, 2, 1]), np.array([1, 0, 1, 1], bool), objects=10)
    assert row == pytest.approx({'AP50': 25, 'AP50_11pt': 350 / 11, 'recall': 30})
    assert set(average_precision(np.zeros(0), np.zeros(0, bool), 3).values()) == {0}


def test_a_class_that_is_never_found_counts_as_zero(benchmarks):
    dataset = dataset_of(benchmarks / 'dior')
    label = dataset.metainfo['classes'].index('Expressway-toll-station')
    assert score(dataset, without(label)).overall['AP50'] == pytest.approx(95)


def test_fair1ms_headline_leaves_out_the_other_classes(benchmarks):
    dataset = dataset_of(benchmarks / 'fair1m')
    for name, headline in (('other-ship', 100), ('Small Car', 100 * 33 / 34)):
        overall = score(dataset, without(dataset.metainfo['classes'].index(name))).overall
        assert (overall['AP50'], overall['AP50_37']) == pytest.approx((headline, 100 * 36 / 37))


@pytest.mark.parametrize('value', [0, float('inf'), float('nan')])
def test_boxes_without_area_or_value_are_false(benchmarks, value):
    def detect(tile):
        found = truth(tile)
        return {**found, 'bboxes': torch.full_like(found['bboxes'], value)}

    assert score(dataset_of(benchmarks / 'fair1m'), detect).overall['AP50'] == 0


def test_a_subset_of_the_tiles_is_noted(benchmarks):
    notes = score(dataset_of(benchmarks / 'dior', indices=9)).notes
    assert 'Only 9 of the 45 tiles were run.' in notes


def test_tiles_that_do_not_overlap_are_noted(tmp_path):
    notes = score(own_data(tmp_path, 'voc', tile=100, overlap=0)).notes
    assert any('do not overlap' in note for note in notes)


def test_fair1m_submission(benchmarks, tmp_path):
    dataset = dataset_of(benchmarks / 'fair1m', split='test')
    chosen = next(r for r in dataset.load_records() if r['offset'] == [56, 28])
    label = dataset.metainfo['classes'].index('other-ship')

    def detect(tile):
        count = int(tile['img_id'] == chosen['image'])
        found = dict(bboxes=[[20, 20, 10, 6, np.pi / 2]], scores=[0.75], labels=[label])
        return {key: torch.tensor(value)[:count] for key, value in found.items()}

    MessageHub.get_instance(str(tmp_path)).update_info('work_dir', str(tmp_path))
    assert score(dataset, detect).overall == {}
    with zipfile.ZipFile(tmp_path / 'test.zip') as archive:
        files = {name: ElementTree.fromstring(archive.read(name)) for name in archive.namelist()}
    assert list(files) == ['test/0.xml', 'test/1.xml', 'test/2.xml']
    assert [len(root.find('objects')) for root in files.values()] == [1, 0, 0]
    assert files['test/0.xml'].findtext('source/filename') == '0.tif'
    item = files['test/0.xml'].find('objects/object')
    assert item.findtext('possibleresult/name') == 'other-ship'
    assert float(item.findtext('possibleresult/probability')) == 0.75
    points = [tuple(map(float, point.text.split(','))) for point in item.find('points')]
    assert len(points) == 5 and points[0] == points[-1]
    assert shapely.Polygon(points).equals(shapely.box(73, 43, 79, 53))


def test_data_without_labels_or_objects_is_refused(tmp_path):
    with pytest.raises(UserError, match='no object that counts'):
        score(own_data(tmp_path, 'dota', difficult=1))
    for path in tmp_path.glob('source/test/*.txt'):
        path.unlink()
    prepare('dota', tmp_path / 'source', tmp_path / 'unlabelled')
    with pytest.raises(UserError, match='has no labels'):
        score(dataset_of(tmp_path / 'unlabelled', split='test'))
