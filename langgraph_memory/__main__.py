"""`python -m langgraph_memory` is the `langgraph-memory` command."""

from langgraph_memory.cli import main

if __name__ == "__main__":
    main()
