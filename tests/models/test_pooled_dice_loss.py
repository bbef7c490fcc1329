import pytest
import torch
import torch.nn.functional as F
from sklearn.metrics import f1_score

from mmringmo.manifest import IGNORE
from mmringmo.models.pooled_dice_loss import PooledDiceLoss


@pytest.mark.parametrize('weighted', [False, True])
def test_sure_predictions_give_one_minus_the_mean_f1(weighted):
    torch.manual_seed(0)
    truth, predicted = torch.randint(3, (2, 9, 7)), torch.randint(4, (2, 9, 7))
    weight = torch.rand(2, 9, 7) if weighted else None
    truth[0, :4] = IGNORE
    logits = (50.0 * F.one_hot(predicted).permute(0, 3, 1, 2)).bfloat16()
    kept = truth != IGNORE
    weights = weight[kept] if weighted else None
    f1 = f1_score(
        truth[kept], predicted[kept], labels=[0, 1, 2], average='macro', sample_weight=weights
    )
    assert PooledDiceLoss(2)(logits, truth, weight).item() == pytest.approx(2 * (1 - f1), abs=1e-5)


def test_ignored_pixels_get_no_gradient():
    logits = torch.randn(1, 2, 2, 2, requires_grad=True)
    truth = torch.tensor([[[0, 1], [IGNORE, 1]]])
    PooledDiceLoss()(logits, truth).backward()
    assert torch.equal(logits.grad.abs().sum(1) == 0, truth == IGNORE)
