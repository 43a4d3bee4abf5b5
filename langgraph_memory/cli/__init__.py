"""The `langgraph-memory` command."""

import sys
from collections.abc import Sequence


def main(args: Sequence[str] | None = None) -> None:
    """Run the command line, and exit with its status."""
    if hasattr(sys.stdout, "reconfigure"):  # A memory may hold what the terminal cannot encode.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        from langgraph_memory.cli.app import app

        app(args, prog_name="langgraph-memory")
    except KeyboardInterrupt:
        sys.exit(130)
