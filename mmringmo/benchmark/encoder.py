"""The encoder part: RingMo-lite, with its H-F branch, beside plain Swin-T."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product

import torch
from torch import Tensor, nn

from mmringmo.benchmark import peers
from mmringmo.benchmark.measure import Case, Contender, Step
from mmringmo.benchmark.settings import PRECISIONS, SHAPES, Settings, parse_shape
from mmringmo.engine.precision import has_native_bf16
from mmringmo.ops.dispatch import kernel_obstacle

# Against fp32. In fp32 itself a GPU's convolutions use tf32.
_TOLERANCES = {'fp32': 0.01, 'fp16': 0.03, 'bf16': 0.1}

Maker = Callable[[], nn.Module]


def cases(settings: Settings, device: torch.device) -> Iterator[Case]:
    shapes = settings.shapes or SHAPES[device.type]
    precisions = settings.precisions or _default_precisions(device)
    for shape, mode, precision in product(shapes, settings.modes, precisions):
        batch, height, width = parse_shape(shape)
        dtype = getattr(torch, PRECISIONS[precision])
        build = partial(_build, (batch, 3, height, width), device, mode == 'training', dtype)
        plain = partial(peers.ours, fused=False)
        makers = {name: partial(getattr(peers, name), (height, width)) for name in settings.peers}
        contenders = []
        if device.type == 'cuda' and not kernel_obstacle(device):
            fused = partial(peers.ours, fused=True)
            contenders.append(Contender('ours, fused', partial(build, plain, fused), ours=True))
        for name, make in {'ours': plain, **makers}.items():
            contenders.append(Contender(name, partial(build, make), name == 'ours'))
            if name in settings.compiled:
                compiled = partial(build, make, compiled=True)
                contenders.append(Contender(f'{name}, compiled', compiled, name == 'ours'))
        torch.compiler.reset()  # or a second shape would compile to slower, dynamic code
        title = f'encoder {mode}, {batch} x {height} x {width}, {precision}'
        yield Case(title, contenders, _TOLERANCES[precision])


def _default_precisions(device: torch.device) -> list[str]:
    if not has_native_bf16():
        return ['fp32']
    return ['bf16'] if device.type == 'cuda' else ['fp32', 'bf16']


def _build(
    shape: tuple[int, ...],
    device: torch.device,
    training: bool,
    dtype: torch.dtype,
    make: Maker,
    make_variant: Maker | None = None,
    compiled: bool = False,
) -> tuple[Step, Sequence[Tensor]]:
    """The step of a model or its variant, and the result of the model itself in eager fp32."""
    torch.manual_seed(0)
    x = torch.randn(shape, device=device)
    model = make().to(device)
    model.train(training)
    expected = _step(model, x, torch.float32)()
    if make_variant:
        state, model = model.state_dict(), make_variant().to(device)
        model.load_state_dict(state)
        model.train(training)
    if compiled:
        model.compile()
    return _step(model, x, dtype), expected


def _step(model: nn.Module, x: Tensor, dtype: torch.dtype) -> Step:
    """Inference has its weights in `dtype`. Training has them in fp32, under autocast."""
    if not model.training:
        return partial(_infer, model.to(dtype), x.to(dtype))
    parameters = list(model.parameters())

    @cache
    def d_out(shape: torch.Size, dtype: torch.dtype) -> Tensor:
        """Any fixed gradient will do, if it is not one that the output norm cancels."""
        return torch.arange(shape.numel(), device=x.device).sin().view(shape).to(dtype) / 64

    def train() -> Sequence[Tensor]:
        with torch.autocast(x.device.type, dtype, enabled=dtype != torch.float32):
            out = model(x)
        return out.detach(), *torch.autograd.grad(out, parameters, d_out(out.shape, out.dtype))

    return train


@torch.no_grad()
def _infer(model: nn.Module, x: Tensor) -> Sequence[Tensor]:
    return (model(x),)
