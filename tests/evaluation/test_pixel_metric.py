import numpy as np
import pytest
import torch
from PIL import Image
from sklearn import metrics

from mmringmo.errors import UserError
from mmringmo.evaluation.change_metric import ChangeMetric
from mmringmo.evaluation.segment_metric import SegmentMetric
from mmringmo.manifest import IGNORE, Manifest

CLASSES = {
    'isaid': ['background', *(f'object {i}' for i in range(15))],
    'potsdam': ['impervious', 'building', 'low vegetation', 'tree', 'car', 'clutter'],
    'masks': ['sea', 'land', 'clutter'],
    'levir-cd': ['unchanged', 'changed'],
}
SKLEARN = {
    'IoU': metrics.jaccard_score,
    'F1': metrics.f1_score,
    'precision': metrics.precision_score,
    'recall': metrics.recall_score,
}


@pytest.fixture
def score(tmp_path):
    def run(kind, truths, predictions, **arguments):
        change = kind == 'levir-cd'
        settings = dict(bands='irrg', labels='eroded', tile=256)
        task = 'change' if change else 'segment'
        Manifest(kind, task, CLASSES[kind], {}, {'train': []}, settings=settings).save(tmp_path)
        metric = (ChangeMetric if change else SegmentMetric)(**arguments)
        metric.dataset_meta = dict(classes=CLASSES[kind], data_root=tmp_path, splits=['test'])
        for i, (truth, predicted) in enumerate(zip(truths, predictions, strict=True)):
            sample = dict(
                gt_sem_seg=dict(data=torch.tensor(truth)[None]),
                pred_sem_seg=dict(data=torch.tensor(predicted)[None]),
                seg_map_path=str(tmp_path / 'masks' / f'{i}.png'),
            )
            metric.process(None, [sample])
        assert metric.evaluate(len(truths)) == metric.scores.overall
        return metric.scores

    return run


def random_masks(kind):
    """Masks of several sizes with ignored pixels, noisy predictions, and both as flat lists."""
    rng, count = np.random.default_rng(0), len(CLASSES[kind])
    shares = rng.dirichlet([3] * (count + 1))
    truths = [
        rng.choice([*range(count), IGNORE], s, p=shares) for s in [(40, 33), (5, 9), (20, 64)]
    ]
    predictions = [
        np.where(
            (t == IGNORE) | (rng.random(t.shape) < noise), rng.integers(count, size=t.shape), t
        )
        for t, noise in zip(truths, (0.2, 1, 0.6), strict=True)
    ]
    true, predicted = (np.concatenate(masks, None) for masks in (truths, predictions))
    return truths, predictions, true[true != IGNORE], predicted[true != IGNORE]


@pytest.mark.parametrize('kind', CLASSES)
def test_ground_truth_scores_100(score, kind):
    truths, *_ = random_masks(kind)
    scores = score(kind, truths, [np.where(t == IGNORE, 1, t) for t in truths])
    assert set(scores.overall.values()) == {100}


@pytest.mark.parametrize('kind', CLASSES)
def test_classes_agree_with_sklearn(score, kind):
    truths, predictions, true, predicted = random_masks(kind)
    scores = score(kind, truths, predictions)
    assert scores.confusion == metrics.confusion_matrix(true, predicted).tolist()
    assert list(scores.per_class) == CLASSES[kind]
    for key, function in SKLEARN.items():
        ours = [row[key] for row in scores.per_class.values()]
        assert ours == pytest.approx(100 * function(true, predicted, average=None))


@pytest.mark.parametrize(
    ('kind', 'optional'), [('isaid', 'background'), ('potsdam', 'clutter'), ('masks', None)]
)
def test_segmentation_means_agree_with_sklearn(score, kind, optional):
    truths, predictions, true, predicted = random_masks(kind)
    expected = {}
    for left_out in {None, optional}:
        suffix = f'_no_{left_out}' if left_out else ''
        labels = [i for i, name in enumerate(CLASSES[kind]) if name != left_out]
        for key in ('IoU', 'F1'):
            mean = SKLEARN[key](true, predicted, labels=labels, average='macro')
            expected[f'm{key}{suffix}'] = 100 * mean
        kept = np.isin(true, labels)
        expected[f'OA{suffix}'] = 100 * metrics.accuracy_score(true[kept], predicted[kept])
    assert score(kind, truths, predictions).overall == pytest.approx(expected)


def test_change_scores_are_the_change_class_alone(score):
    truths, predictions, true, predicted = random_masks('levir-cd')
    functions = {**SKLEARN, 'OA': metrics.accuracy_score}
    expected = {key: 100 * function(true, predicted) for key, function in functions.items()}
    assert score('levir-cd', truths, predictions).overall == pytest.approx(expected)


def test_an_all_zero_change_map_scores_f1_0(score):
    overall = score('levir-cd', [[[0, 0, 0, 1]]], [[[0, 0, 0, 0]]]).overall
    assert overall == dict(F1=0, IoU=0, precision=0, recall=0, OA=75)


def test_data_without_change_says_so(score):
    assert 'No pixel' in score('levir-cd', [[[0, 0]]], [[[0, 1]]]).notes[0]


def test_a_class_without_ground_truth_is_left_out_and_named(score):
    scores = score('masks', [[[0, 0, 2, 2]]], [[[0, 1, 2, 2]]])
    assert scores.overall['mIoU'] == 75
    assert scores.per_class['land']['IoU'] is None
    assert 'land' in scores.notes[0]


def test_potsdam_names_bands_labels_and_clutter_rule(score):
    protocol = score('potsdam', [[[0]]], [[[0]]]).protocol
    assert all(fact in protocol for fact in ('irrg bands', 'eroded labels', 'include clutter'))


@pytest.mark.parametrize(
    ('truth', 'predicted', 'message'),
    [
        ([[0, 3]], [[0, 0]], r'0\.png holds the value 3'),
        ([[0, 1]], [[0, 7]], r'prediction for .*0\.png holds the value 7'),
        ([[0, 1]], [[0]], r'0\.png is \(1, 1, 2\)'),
        ([[IGNORE]], [[0]], 'no labelled pixel'),
    ],
)
def test_what_cannot_be_scored_is_named(score, truth, predicted, message):
    with pytest.raises(UserError, match=message):
        score('masks', [truth], [predicted])


def test_predictions_are_saved_but_never_over_the_masks(score, tmp_path):
    score('masks', [[[0, 1]]], [[[2, 1]]], output_dir=tmp_path / 'out', keep_results=True)
    assert np.asarray(Image.open(tmp_path / 'out/masks/0.png')).tolist() == [[2, 1]]
    with pytest.raises(UserError, match='replace the masks'):
        score('masks', [[[0, 1]]], [[[2, 1]]], output_dir=tmp_path)
