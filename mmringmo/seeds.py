"""Random numbers that differ between the processes and steps of a run."""

import numpy as np
import torch
from mmengine.dist import get_rank
from mmengine.logging import MessageHub


def own_generator(draw: int, device: torch.device | str = 'cpu') -> torch.Generator:
    """A generator seeded by `draw`, which comes from a global one, and by the rank and the step.

    The runner gives all ranks one seed, and gives it again to a resumed run and to each epoch's
    new workers, so `draw` alone would repeat.
    """
    step = MessageHub.get_current_instance().get_info('iter', 0)
    (seed,) = np.random.SeedSequence([draw, get_rank(), step]).generate_state(1, np.uint64)
    return torch.Generator(device).manual_seed(int(seed))
