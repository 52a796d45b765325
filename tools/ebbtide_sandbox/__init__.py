"""Runs a SAM application in process, on moto and a discrete-event clock, with a model of ECS."""

from typing import TYPE_CHECKING, Any

from ebbtide_sandbox.calls import AwsFault, Call, Kill, LostReply, SandboxError

if TYPE_CHECKING:
    from ebbtide_sandbox.sandbox import Sandbox

__all__ = ["AwsFault", "Call", "Kill", "LostReply", "Sandbox", "SandboxError"]


def __getattr__(name: str) -> Any:
    # moto takes seconds to import, and neither the ECS model nor a scenario needs it.
    if name == "Sandbox":
        from ebbtide_sandbox.sandbox import Sandbox

        return Sandbox
    raise AttributeError(name)
