"""The worker process that an app starts: `python -m langgraph_memory.worker SETUP try|wait`."""

import os
import sys
import threading

from langgraph_memory import settings
from langgraph_memory.worker.process import run


def main(setup: str, patience: str) -> None:
    """Work at low priority, until idle."""
    if hasattr(os, "nice") and not os.nice(0):
        os.nice(10)
    orphaned = threading.Event()

    def watch_parent() -> None:
        os.read(0, 1)
        orphaned.set()

    threading.Thread(target=watch_parent, daemon=True).start()
    run(settings.load(), setup=setup, orphaned=orphaned, patience=600 if patience == "wait" else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # Some of cognee's threads never end.
