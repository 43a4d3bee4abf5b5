"""Stored text in a prompt is data: it sits in a fence that it cannot close."""

import re

RECALL_OPENING, PROFILE_OPENING = "Recalled memories, ", "What you know of this user, "
"""How the heading of each block begins. A block that comes back in a message is known by it."""


def defuse(tag: str, text: str) -> str:
    """Escape whatever looks like `<tag>` or `</tag>`."""
    if "<" not in text:
        return text
    return re.sub(rf"<(?=[\s/]*+{re.escape(tag)})", "&lt;", text, flags=re.IGNORECASE)


def fence(tag: str, text: str) -> str:
    """Wrap `text` in `<tag>`."""
    return f"<{tag}>\n{defuse(tag, text)}\n</{tag}>"
