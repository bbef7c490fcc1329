"""Running a config's model as the runner would: a prediction, and a loss, for which alone
auxiliary heads run."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import torch
from mmengine.logging import MessageHub
from mmengine.optim import OptimWrapper, build_optim_wrapper
from torch import Tensor, nn

from mmringmo.engine.data import nested_dicts
from mmringmo.swap.building import Part, build, model_of
from mmringmo.swap.host import Host, holder_module
from mmringmo.swap.refusals import brief
from mmringmo.swap.samples import Size, batch
from mmringmo.swap.scaling import pipeline_steps

SMALL, LARGE = (64, 64), (384, 384)
# Counts of boxes and points, which cost time and have no bearing on the backbone.
LIMITS = dict(nms_pre=16, max_per_img=8, max_num=8, num=8, num_points=64)
QUERIES = 16
NO_KERNEL = 'implementation for device cpu not found'


@dataclass
class Proof:
    passed: list[str] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # by pass
    idle: list[str] = field(default_factory=list)  # the encoder's parameters that no loss reaches


class Trial:
    """A config's model with random weights."""

    def __init__(self, cfg: Part, host: Host) -> None:
        self.cfg, self.host, self.sizes = cfg, host, [SMALL, LARGE]
        for step in pipeline_steps(cfg) if host.kind == 'classifier' else ():
            if isinstance(step.get('scale'), tuple):  # its pooling may have a fixed size
                self.sizes[1] = step['scale'][::-1]
        model = model_of(cfg)
        for part in nested_dicts(model):
            if preprocessor := part.get('data_preprocessor'):
                if preprocessor.get('size'):  # the training crop, to which it would pad
                    self.sizes[1] = tuple(preprocessor['size'])
                    preprocessor.update(size=None, size_divisor=1)
                if preprocessor.get('batch_augments'):
                    preprocessor['batch_augments'] = None
            for settings in nested_dicts([part.get('train_cfg'), part.get('test_cfg')]):
                for key, limit in LIMITS.items():
                    if isinstance(settings.get(key), int):
                        settings[key] = limit
            if 'num_proposals' in part:  # QueryInst keeps one box for each
                part['num_proposals'] = LIMITS['max_per_img']
        if 'num_queries' in host.holder(model):
            host.holder(model)['num_queries'] = QUERIES
        # Some losses warm up.
        MessageHub.get_current_instance().update_info_dict(dict(iter=0, epoch=0))
        self.model: Any = build(model)
        self.holder = holder_module(self.model)
        self.labelled = host.kind is not None and not host.headless

    def prove(self, passes: Iterable[str] = ('predict', 'loss')) -> Proof:
        """A pass that fails is tried again on a large image, which some heads need, and with
        weaker features, as random ones can throw a box off the image."""
        proof = Proof()
        for name in passes if self.labelled else ('predict',):
            for size in self.sizes:
                try:
                    if name == 'loss':
                        proof.idle = _idle(self.holder.backbone, self.loss(size))
                    else:
                        self.predict(size)
                except Exception as error:  # a model's code can raise anything
                    proof.errors[name] = brief(error)
                    if NO_KERNEL in str(error) or isinstance(error, AttributeError | KeyError):
                        break
                    for parameter in self.holder.parameters():
                        if parameter.ndim == 1:  # norms and biases
                            parameter.data *= 0.1
                else:
                    proof.errors.pop(name, None)
                    proof.passed.append(name)
                    break
        return proof

    @torch.no_grad()
    def predict(self, size: Size) -> Any:
        predicts = self.labelled and self.host.kind != 'self-supervised'
        return self._run(size, 'predict' if predicts else 'tensor')

    def loss(self, size: Size) -> Tensor:
        return self.holder.parse_losses(self._run(size, 'loss'))[0]

    def start(self) -> OptimWrapper | None:
        """Make the optimiser and then the first weights, in the runner's order."""
        wrapper = self.cfg.get('optim_wrapper') or {}
        # In a plain wrapper, as the mixed-precision one needs a GPU.
        kept = {k: wrapper[k] for k in ('optimizer', 'paramwise_cfg', 'clip_grad') if k in wrapper}
        optimiser = build_optim_wrapper(self.model, kept) if 'optimizer' in kept else None
        self.model.init_weights()
        return optimiser

    def _run(self, size: Size, mode: str) -> Any:
        training = mode == 'loss'
        self.holder.train(training)
        # Two images where a batch norm may follow global pooling.
        count = 2 if training else 1
        data = batch(self.host, pipeline_steps(self.cfg), size, count)
        data = self.holder.data_preprocessor(data, training)
        if isinstance(data['inputs'], list) and data['inputs'][0].ndim == 3:
            data = _stacked(data)
        elif isinstance(data['inputs'], list) and not training:  # the views of each image
            data['inputs'] = data['inputs'][0]
        return self.holder(data['inputs'], data['data_samples'], mode=mode)


def _stacked(data: Part) -> Part:
    """The detector in a tracker has no preprocessor of its own."""
    for sample in data['data_samples'] or []:
        for objects in filter(None, [sample.get('gt_instances')]):
            objects.bboxes = objects.bboxes.tensor
    return {**data, 'inputs': torch.stack(data['inputs']) / 255}


def _idle(encoder: nn.Module, loss: Tensor) -> list[str]:
    """By a walk over the graph, which is far quicker than a backward pass."""
    nodes, seen = [loss.grad_fn], set()
    while nodes:
        if (node := nodes.pop()) is not None and node not in seen:
            seen.add(node)
            nodes += [source for source, _ in node.next_functions]
    reached = {getattr(node, 'variable', None) for node in seen}
    return [
        name
        for name, parameter in encoder.named_parameters()
        # The encoder itself keeps its output norms in a distributed graph.
        if parameter.requires_grad and parameter not in reached and not name.startswith('norm')
    ]
