"""A discrete-event scheduler: one activity runs at a time, and time moves only when all of them wait.

Activities are greenlets. The code that opened the sandbox is the driver: the others run only while it waits.
"""

import heapq
import itertools
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from random import Random
from typing import Any

from greenlet import getcurrent, greenlet

from ebbtide_sandbox.calls import Kill, SandboxError

Action = Callable[[], object]
TICK = 0.001


class Cancelled(BaseException):
    """Unwinds an activity that is no longer wanted."""


@dataclass(eq=False)
class Activity:
    action: Action
    surroundings: AbstractContextManager[Any] | None = None  # Entered for each of its turns.
    children: list["Activity"] = field(default_factory=list)
    doom: type[BaseException] | None = None  # Raised whenever it tries to go on.
    waiting: bool = False
    in_interceptor: bool = False
    stack: Any = None


@dataclass(order=True)
class Timer:
    when: float
    order: int
    action: Action | None = field(compare=False)
    background: bool = field(default=False, compare=False)

    def cancel(self) -> None:
        self.action = None


class Scheduler:
    def __init__(self, start: float, shuffle: Random | None, on_time: Callable[[float], None]) -> None:
        self.now = start
        self.driver = self.current = Activity(lambda: None)
        self.crashes: list[Exception] = []
        self._shuffle = shuffle
        self._on_time = on_time
        self._thread = threading.get_ident()
        self._ready: list[Activity] = []
        self._alive: dict[Activity, None] = {}
        self._timers: list[Timer] = []
        self._order = itertools.count()

    @property
    def on_own_thread(self) -> bool:
        return threading.get_ident() == self._thread

    def spawn(self, action: Action, surroundings: AbstractContextManager[Any] | None = None) -> Activity:
        activity = Activity(action, surroundings)
        self._alive[activity] = None
        self._ready.append(activity)
        return activity

    def timer(self, delay: float, action: Action, background: bool = False) -> Timer:
        """Run an action that never waits. One in the `background` runs as time passes, but no wait hopes for it."""
        timer = Timer(self._after(delay), next(self._order), action, background)
        heapq.heappush(self._timers, timer)
        if timer.order % 4096 == 0:
            self._timers = sorted(timer for timer in self._timers if timer.action)
        return timer

    def call_later(self, delay: float, action: Action) -> Timer:
        return self.timer(delay, lambda: self.spawn(action))

    def cancel(self, activity: Activity, doom: type[BaseException] = Cancelled) -> None:
        activity.doom = doom
        self.wake(activity)
        self.cancel_children(activity)

    def cancel_children(self, activity: Activity) -> None:
        while activity.children:
            self.cancel(activity.children.pop())

    def wake(self, activity: Activity) -> None:
        if activity.waiting:
            activity.waiting = False
            if activity is not self.driver:
                self._ready.append(activity)

    def wait(self, timeout: float | None) -> None:
        """Suspend the current activity until it is woken or the time has passed."""
        if not self.on_own_thread:
            raise SandboxError("Only the thread that opened the sandbox can wait in it.")
        activity = self.current
        self.raise_if_doomed()
        timer = None if timeout is None else self.timer(timeout, lambda: self.wake(activity))
        activity.waiting = True
        try:
            if activity is self.driver:
                self._drive_until_woken()
            else:
                getcurrent().parent.switch()
        finally:
            if timer:
                timer.cancel()
        self.raise_if_doomed()

    def preempt(self) -> None:
        """With a seed, give every other ready activity a chance to go first."""
        if self._shuffle and self._ready and self.current is not self.driver and self.on_own_thread:
            self._ready.append(self.current)
            getcurrent().parent.switch()
        self.raise_if_doomed()

    def raise_if_doomed(self) -> None:
        if self.current.doom:
            raise self.current.doom

    def until(self, predicate: Callable[[], object], limit: float) -> bool:
        """Ask again after each instant at which something happened."""
        if self.current is not self.driver:
            raise SandboxError("until() belongs to the code that opened the sandbox. Use sleep() here.")
        end = self._after(limit)
        self.wait(0)
        while not predicate():
            if self.now >= end:
                return False
            self.wait(min(self.next_instant(), end) - self.now)
        return True

    def next_instant(self) -> float:
        if self._ready:
            return self.now
        while self._timers and not self._timers[0].action:
            heapq.heappop(self._timers)
        return self._timers[0].when if self._timers else float("inf")

    def close(self) -> None:
        while self._alive:
            for activity in list(self._alive):
                self.cancel(activity)
            self._run_ready()
        self._timers.clear()

    def _is_idle(self) -> bool:
        return not any(timer.action and not timer.background for timer in self._timers)

    def _after(self, delay: float) -> float:
        return max(round(self.now + delay, 3), round(self.now + TICK, 3)) if delay > 0 else self.now

    def _drive_until_woken(self) -> None:
        while (instant := self.next_instant()) <= self.now or self.driver.waiting:
            if instant > self.now and self._is_idle():
                raise SandboxError("Nothing is left to happen, so this wait would never end.")
            if instant > self.now:
                self.now = instant
                self._on_time(instant)
            while self._timers and self._timers[0].when <= self.now:
                if action := heapq.heappop(self._timers).action:
                    action()
            self._run_ready()

    def _run_ready(self) -> None:
        while self._ready:
            activity = self._ready.pop(self._shuffle.randrange(len(self._ready)) if self._shuffle else 0)
            if activity.stack is None:
                activity.stack = greenlet(self._live)
            self.current = activity
            if activity.surroundings:
                activity.surroundings.__enter__()
            try:
                activity.stack.switch()
            finally:
                self.current = self.driver
                if activity.surroundings:
                    activity.surroundings.__exit__(None, None, None)

    def _live(self) -> None:
        activity = self.current
        try:
            self.raise_if_doomed()
            activity.action()
        except (Cancelled, Kill):
            pass
        except Exception as crash:
            self.crashes.append(crash)
        finally:
            del self._alive[activity]


class Signal:
    """`threading.Event` on the virtual clock."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._is_set = False
        self._waiters: list[Activity] = []

    def is_set(self) -> bool:
        return self._is_set

    def set(self) -> None:
        self._is_set = True
        for activity in self._waiters:
            self._scheduler.wake(activity)

    def clear(self) -> None:
        self._is_set = False

    def wait(self, timeout: float | None = None) -> bool:
        if not self._is_set:
            activity = self._scheduler.current
            self._waiters.append(activity)
            try:
                self._scheduler.wait(timeout)
            finally:
                self._waiters.remove(activity)
        return self._is_set
