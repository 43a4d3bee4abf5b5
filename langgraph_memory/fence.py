"""Stored text in a prompt is data: it sits in a fence that it cannot close."""

import re


def fence(tag: str, text: str) -> str:
    """Wrap `text` in `<tag>`, defusing anything in it that looks like that tag."""
    safe = re.sub(rf"<(?=[\s/]{{0,64}}{re.escape(tag)})", "&lt;", text, flags=re.IGNORECASE)
    return f"<{tag}>\n{safe}\n</{tag}>"
