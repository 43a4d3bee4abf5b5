"""The errors that this package raises."""

import os
import re

PASSWORD = re.compile(r"(:/+[^/:@\s]*:)\S{1,1000}(?=@)|(password=)[^\s&]+", re.IGNORECASE)
_SECRET_NAME = re.compile("_KEY$|TOKEN$|SECRET|PASSWORD")
_SHORTEST_SECRET = 6


class LangGraphMemoryError(Exception):
    """The root of every error in this package."""


class InvalidArgumentError(LangGraphMemoryError, ValueError):
    """An argument is blank, malformed or past a limit. Nothing was changed."""


class NotFoundError(InvalidArgumentError, LookupError):
    """An id or a name matches nothing that the caller may reach."""


class IdentityError(LangGraphMemoryError, ValueError):
    """It is not clear whose memory a call is for."""


class ConflictError(LangGraphMemoryError):
    """The change was made against something that has changed since. Nothing was changed."""


class StoreError(LangGraphMemoryError):
    """The store cannot be opened, read or written."""


class ModelError(LangGraphMemoryError):
    """A language model or an embedder is missing, failed, or gave an unusable answer."""


class GraphError(LangGraphMemoryError):
    """The worker or cognee could not finish its work."""


class WaitTimeoutError(GraphError, TimeoutError):
    """The worker did not finish in time. It goes on working."""


def without_secrets(message: str) -> str:
    """Hide the passwords of URLs in a message, and the keys that the environment holds."""
    for name, value in os.environ.items():
        if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name):
            message = message.replace(value, "***")
    return PASSWORD.sub(r"\1\2***", message)
