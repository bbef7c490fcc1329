from mmengine import runner

from mmringmo.engine.scoring_loop import ScoringLoop
from mmringmo.registry import LOOPS


@LOOPS.register_module()
class TestLoop(ScoringLoop, runner.TestLoop):
    """The stock loop, with a `dtype` to predict in."""

    STEP = 'test_step'
