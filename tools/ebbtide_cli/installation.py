"""An installation in boto3's default session, for programs that do not use `ebbtide.client.Client`."""

from ebbtide.client import Moment, Result, _following, _installation
from ebbtide.client._following import PATIENCE_SECONDS
from ebbtide.client._installation import LARGEST_MESSAGE_BYTES, OUTPUTS, describe_stack

__all__ = ["LARGEST_MESSAGE_BYTES", "OUTPUTS", "PATIENCE_SECONDS", "Installation", "Watcher", "describe_stack"]


class Watcher:
    """Hears of a run's progress. This one ignores it."""

    def started(self, run_id: str) -> None: ...

    def saw(self, moment: Moment) -> None: ...

    def poll_seconds(self, waited: float) -> float:
        return _following.usual_poll_seconds(waited)


class Installation(_installation.Installation):
    def follow(self, execution_arn: str, watcher: Watcher | None = None, patience: float = PATIENCE_SECONDS) -> Result:
        """Wait for the execution's result."""
        watcher = watcher or Watcher()
        updates = _following.updates(self.store, execution_arn, poll_seconds=watcher.poll_seconds, patience=patience)
        while not isinstance(update := next(updates), Result):
            if isinstance(update, Moment):
                watcher.saw(update)
            elif isinstance(update, _following.Started):
                watcher.started(update.run_id)
        return update
