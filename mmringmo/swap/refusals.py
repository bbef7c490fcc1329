"""Why a config is not swapped."""

from mmringmo.errors import UserError


class Refusal(UserError):
    """The model cannot take the encoder."""


class DoesNotBuild(Refusal):
    """It fails as it is, with its own backbone."""


class NotPlain(Refusal):
    """Its backbone is more than an image encoder, or it has none."""


class DoesNotFit(Refusal):
    """Its backbone is a plain image encoder, but the rest of the model needs that very one."""


def brief(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or ['']
    return f'{type(error).__name__}: {lines[0][:240]}'
