"""The JSON body of a stored message. Unlike `message_codec`, this needs no LangChain."""

import json
from collections.abc import Callable, Mapping
from typing import Any

from langgraph_memory.conversations.telltales import TELLING, Telltales
from langgraph_memory.memories.rows import Values


def dump(body: Values) -> str:
    return json.dumps(body, ensure_ascii=False, separators=(",", ":"))


def rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    """A JSON value with every text rewritten, keys included. A number that changes becomes text."""
    if isinstance(value, Mapping):
        return {rewrite(str(key)): rewritten(part, rewrite) for key, part in value.items()}
    if isinstance(value, list | tuple):
        return [rewritten(part, rewrite) for part in value]
    if value is None or isinstance(value, bool):
        return value
    text = rewrite(str(value))
    return value if isinstance(value, int | float) and text == str(value) else text


def masked(body: Values, telltales: Telltales, threshold: float = TELLING) -> Values:
    """A body with the telltale words masked in its text and in its tool calls' arguments."""

    def mask(text: str) -> str:
        return telltales.mask(text, threshold)

    result = body | {"text": mask(body["text"])}
    if "calls" in body:
        result["calls"] = [
            call | {"args": {name: rewritten(value, mask) for name, value in call["args"].items()}}
            for call in body["calls"]
        ]
    return result
