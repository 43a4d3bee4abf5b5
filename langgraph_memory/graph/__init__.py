"""The graph: the worker that turns waiting memories into facts and hands them to cognee."""
