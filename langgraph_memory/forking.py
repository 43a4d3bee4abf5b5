"""Tells the objects that hold threads, locks or connections when the process forks."""

import os
from weakref import WeakSet


class ForkAware:
    """Comes to rest before a fork, and starts afresh in the child."""

    def __init__(self) -> None:
        self._reset()
        _alive.add(self)

    pause_order = 2
    """The lowest comes to rest first, because it may need the others to get there."""

    def _reset(self) -> None:
        """Make the state that belongs to one process."""

    def _pause(self) -> None:
        """Come to rest."""

    def _resume(self) -> None:
        """Go on, in the parent."""


_alive: WeakSet[ForkAware] = WeakSet()
_paused: list[ForkAware] = []


def _before() -> None:
    for each in sorted(_alive, key=lambda each: each.pause_order):
        each._pause()  # noqa: SLF001 - A hook that only this module calls.
        _paused.append(each)


def _in_parent() -> None:
    while _paused:
        _paused.pop()._resume()  # noqa: SLF001 - A hook that only this module calls.


def _in_child() -> None:
    while _paused:
        _paused.pop()._reset()  # noqa: SLF001 - A hook that only this module calls.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before, after_in_parent=_in_parent, after_in_child=_in_child)
