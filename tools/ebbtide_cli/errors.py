"""How a command ends without a verdict. All but `Detached` are the client's."""

from ebbtide.client import OperationError
from ebbtide.client._errors import is_denial, plain_errors, refusal

__all__ = ["Detached", "Trouble", "is_denial", "plain_errors", "refusal"]

Trouble = OperationError


class Detached(Exception):
    """The user stopped watching a run, which goes on."""
