"""What a model is shown of a session's memory."""

from langgraph_memory.types import Frozen, Hit


class Context(Frozen):
    """Two blocks of text for a prompt, and the memories in them. Either block may be empty."""

    profile: str = ""
    """What an assistant should always know. It joins the system message, and seldom changes."""
    recalled: str = ""
    """What bears on this question. It goes beside the question."""
    hits: tuple[Hit, ...] = ()
    """The memories in `recalled`."""
    profile_hits: tuple[Hit, ...] = ()
    """The memories in `profile`."""
