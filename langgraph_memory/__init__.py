"""Long-term memory for LangGraph and LangChain agents, on cognee's knowledge graph."""

import lazy_loader

# The public names are in __init__.pyi. Each is imported at its first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
