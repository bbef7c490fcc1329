"""What the validation and test loops share."""

from typing import Any
from unittest.mock import patch

from mmengine.dist import broadcast
from mmengine.runner import BaseLoop
from torch import nn

from mmringmo.engine.precision import autocast, resolve_dtype


class ScoringLoop(BaseLoop):
    """Predicts in `dtype`: 'float32', 'bfloat16', or None for bf16 where it is native."""

    STEP: str

    def __init__(self, *args: Any, dtype: str | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.dtype = resolve_dtype(dtype)

    def run(self) -> dict[str, float]:
        # Each process has gathered statistics of its own, and the first one's are those saved.
        for module in self.runner.model.modules():
            if isinstance(module, nn.BatchNorm2d):
                for statistic in module.buffers():
                    broadcast(statistic)

        # The stock loops switch autocast off round the step, so it is switched on inside.
        step = getattr(self.runner.model, self.STEP)

        def step_in_dtype(data: Any) -> Any:
            with autocast(self.dtype):
                return step(data)

        with patch.object(self.runner.model, self.STEP, step_in_dtype):
            return super().run()
