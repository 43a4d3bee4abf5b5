"""The column types for a user's data, which behave alike on SQLite and Postgres."""

import re
from typing import Any

from sqlalchemy import LargeBinary, Text, TypeDecorator
from sqlalchemy.engine import Dialect
from sqlalchemy.ext.compiler import compiles


class _AnyText(Text):
    pass


class _AnyBytes(LargeBinary):
    pass


@compiles(_AnyText, "sqlite")
def _without_affinity(*_: Any, **__: Any) -> str:
    """SQLite would turn the number of a slot into text, in a column declared as TEXT."""
    return "BLOB"


class EscapedText(TypeDecorator[str]):
    """Postgres refuses NUL in text, so it is kept as a noncharacter and a digit."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\uffff", "\uffff1").replace("\0", "\uffff0")

    def process_result_value(self, value: str | None, dialect: Dialect) -> str | None:
        if value is None or "\uffff" not in value:
            return value
        return re.sub("\uffff([01])", lambda found: "\0\uffff"[int(found[1])], value)


AnyText = _AnyText().with_variant(EscapedText(), "postgresql")
"""The type of a column that holds a user's text. Once deleted, the text can leave the files."""

AnyBytes = _AnyBytes()
"""The same for bytes that are made from a user's text, such as vectors."""


def is_erasable(column_type: object) -> bool:
    """Whether this is `AnyText` or `AnyBytes`."""
    return isinstance(column_type, _AnyText | _AnyBytes)
