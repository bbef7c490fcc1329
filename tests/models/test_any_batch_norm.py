import torch

from mmringmo.models.any_batch_norm import AnyBatchNorm


def test_it_is_batch_norm_until_a_channel_has_one_value():
    ours, stock = AnyBatchNorm(4), torch.nn.BatchNorm2d(4)
    for shape in ((2, 4, 1, 1), (1, 4, 3, 1)):
        x = torch.randn(shape)
        assert torch.equal(ours(x), stock(x))
    lone = torch.randn(1, 4, 1, 1)
    assert torch.equal(ours(lone), stock.eval()(lone))
    torch.testing.assert_close(ours.state_dict(), stock.state_dict())
