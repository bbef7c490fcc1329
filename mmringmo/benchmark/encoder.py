"""The encoder part: RingMo-lite, with its H-F branch, beside plain Swin-T."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import product
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from mmringmo.benchmark import peers
from mmringmo.benchmark.machine import has_kernels
from mmringmo.benchmark.measure import TOLERANCES, Case, Contender, Trial, checked_error
from mmringmo.benchmark.settings import PRECISIONS, SHAPES, Settings, parse_shape
from mmringmo.engine.precision import has_native_bf16

Maker = Callable[[], nn.Module]
Step = Callable[[], Sequence[Tensor]]


def cases(settings: Settings, device: torch.device, scratch: Path) -> Iterator[Case]:
    precisions = settings.precisions or _default_precisions(device)
    for mode in settings.modes:
        for shape, precision in product(settings.shapes or SHAPES[device.type][mode], precisions):
            batch, height, width = parse_shape(shape)
            dtype = getattr(torch, PRECISIONS[precision])
            build = partial(_build, (batch, 3, height, width), device, mode == 'training', dtype)
            graphs = device.type == 'cuda' and batch == 1
            contenders = []
            for name, options in _variants(settings, (height, width), device).items():
                contender = partial(Contender, ours=name.startswith('ours'))
                contenders.append(contender(name, partial(build, **options)))
                if graphs:
                    replayed = partial(build, **options, graph=True)
                    contenders.append(contender(f'{name}, CUDA graph', replayed))
            torch.compiler.reset()  # or a second shape would compile to slower, dynamic code
            yield Case(f'encoder {mode}, {batch} x {height} x {width}, {precision}', contenders)


def _default_precisions(device: torch.device) -> list[str]:
    if not has_native_bf16():
        return ['fp32']
    return ['bf16'] if device.type == 'cuda' else ['fp32', 'bf16']


def _variants(
    settings: Settings, size: tuple[int, int], device: torch.device
) -> dict[str, dict[str, Any]]:
    """The arguments of `_build` for each model."""
    plain = partial(peers.ours, fused=False)
    makers = {name: partial(getattr(peers, name), size) for name in settings.peers}
    variants: dict[str, dict[str, Any]] = {
        'ours': dict(make=plain, make_variant=partial(peers.ours, fused=None)),
        **{name: dict(make=make) for name, make in makers.items()},
    }
    if has_kernels(device):
        variants['ours, fused'] = dict(make=plain, make_variant=partial(peers.ours, fused=True))
    for name, make in {'ours': plain, **makers}.items():
        if name in settings.compiled:
            variants[f'{name}, compiled'] = dict(make=make, compiled=True)
    return variants


def _build(
    shape: tuple[int, ...],
    device: torch.device,
    training: bool,
    dtype: torch.dtype,
    make: Maker,
    make_variant: Maker | None = None,
    compiled: bool = False,
    graph: bool = False,
) -> Trial:
    """The step of a model or its variant, held to the result of the model itself in eager fp32."""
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
    step = _step(model, x, dtype)
    if graph:
        step = _Replay(step)
    error = checked_error(step(), expected, TOLERANCES[dtype])
    return Trial(step, error, calls=None if device.type == 'cuda' else 1)


class _Replay:
    """A step as a CUDA graph."""

    def __init__(self, step: Step) -> None:
        self.step = step  # it owns the weights and the input, which the graph only points to
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            step()
            step()
            # A step that waits for the GPU cannot be captured, and trying would break later steps.
            torch.cuda.set_sync_debug_mode('error')
            try:
                step()
            finally:
                torch.cuda.set_sync_debug_mode('default')
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.result = step()

    def __call__(self) -> Sequence[Tensor]:
        self.graph.replay()
        return self.result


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
