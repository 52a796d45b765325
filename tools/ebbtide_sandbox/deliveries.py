"""How events and messages are lost, doubled and delayed on their way."""

from dataclasses import dataclass
from random import Random

Delay = float | tuple[float, float]


@dataclass(frozen=True)
class _Habits:
    drop: float = 0
    duplicate: float = 0
    delay: Delay = 0

    def __post_init__(self) -> None:
        if not (0 <= self.drop <= 1 and 0 <= self.duplicate <= 1):
            raise ValueError("drop and duplicate are probabilities, from 0 to 1.")


class Deliveries:
    """A delay is seconds, or a range to draw from for each copy, which reorders. Each call replaces the last."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self._events: dict[str, _Habits] = {}
        self._messages = _Habits()

    def events(self, source: str = "*", *, drop: float = 0, duplicate: float = 0, delay: Delay = 0) -> None:
        """EventBridge deliveries from one source, or with `*` from all."""
        if source == "*":
            self._events.clear()
        self._events[source] = _Habits(drop, duplicate, delay)

    def messages(self, *, duplicate: float = 0, delay: Delay = 0) -> None:
        """SQS messages. A duplicate has the same message id."""
        self._messages = _Habits(0, duplicate, delay)

    def event_delays(self, source: str) -> list[float]:
        return self._draw(self._events.get(source) or self._events.get("*") or _Habits())

    def message_delays(self) -> list[float]:
        return self._draw(self._messages)

    def _draw(self, habits: _Habits) -> list[float]:
        """One delay for each copy that arrives."""
        if self._random.random() < habits.drop:
            return []
        copies = 2 if self._random.random() < habits.duplicate else 1
        delay = habits.delay
        return [self._random.uniform(*delay) if isinstance(delay, tuple) else delay for _ in range(copies)]
