"""The worker process that an app starts, with the arguments SETUP and `try` or `wait`."""

import os
import sys
import threading
import time
import traceback
from pathlib import Path

from langgraph_memory import settings
from langgraph_memory.opening import open_database
from langgraph_memory.worker.process import run

LOW_PRIORITY = 10


def watch_app(orphaned: threading.Event) -> None:
    """Set the event when the app closes our standard input, or ends.

    On Windows this polls, because there a thread that is blocked on a pipe hangs the loading of
    any native library that looks at the standard streams.
    """
    if sys.platform == "win32":
        import _winapi

        try:
            while True:
                _winapi.PeekNamedPipe(_winapi.GetStdHandle(_winapi.STD_INPUT_HANDLE))
                time.sleep(0.2)
        except OSError:
            pass
    else:
        os.read(0, 1)
    orphaned.set()


def main(setup: str, patience: str) -> None:
    """Work at low priority, until idle."""
    if hasattr(os, "nice") and not os.nice(0):
        os.nice(LOW_PRIORITY)
    orphaned = threading.Event()
    threading.Thread(target=watch_app, args=[orphaned], daemon=True).start()
    chosen, seconds = settings.load(), 600 if patience == "wait" else 1
    if chosen.on_postgres or Path(chosen.location).is_dir():  # If not, the store was removed.
        db = open_database(chosen.location)
        run(db, chosen, setup=setup, orphaned=orphaned, patience=seconds)


if __name__ == "__main__":
    # `os._exit`, because a normal exit would wait for a model call, or for a thread of cognee's.
    try:
        main(*sys.argv[1:])
    except Exception:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)
