"""REST, MCP and the console, over the public API. It needs the `server` extra."""

import lazy_loader

# MCP over stdio starts sooner without FastAPI.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
