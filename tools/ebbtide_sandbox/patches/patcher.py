"""Replaces attributes, and puts them back on closing."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

Replacement = TypeVar("Replacement", bound=Callable[..., Any])


class Patcher(ExitStack):
    def set(self, owner: Any, name: str, value: Any) -> None:
        """The attribute must exist, so that a patch cannot silently miss its mark."""
        getattr(owner, name)
        if name in vars(owner):
            self.callback(setattr, owner, name, vars(owner)[name])
        else:
            self.callback(delattr, owner, name)
        setattr(owner, name, value)

    def around(self, owner: Any, name: str) -> Callable[[Replacement], Replacement]:
        """The decorated function takes the attribute's place, and gets the original as its first argument."""

        def install(replacement: Replacement) -> Replacement:
            original = getattr(owner, name)
            self.set(owner, name, lambda *args, **kwargs: replacement(original, *args, **kwargs))
            return replacement

        return install
