"""The `Memory` that tools, middleware and stores share when they are given none."""

import threading

from langgraph_memory import settings
from langgraph_memory.forking import ForkAware
from langgraph_memory.memory import Memory


class _Defaults(ForkAware):
    """One `Memory` for each set of default settings."""

    def __init__(self) -> None:
        self._open: dict[settings.Settings, Memory] = {}
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()

    def get(self) -> Memory:
        chosen = settings.load()
        with self._lock:
            known = self._open.get(chosen)
            if known is None or known.closed:
                known = self._open[chosen] = Memory()
            return known


default_memory = _Defaults().get
