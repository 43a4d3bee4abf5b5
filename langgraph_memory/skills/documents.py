"""Checking the text of a `SKILL.md`."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from langgraph_memory import checks
from langgraph_memory.errors import InvalidArgumentError

FRONT_MATTER_BYTES = 64_000
REWRITE_BYTES = 100_000  # A model has to write the whole text again.
REWRITE_LINES = 3_000  # A diff's cost grows with their square.

LEAD = "\ufeff \t\r\n"
"""What may come before the front matter."""
_FRONT_MATTER = re.compile(rf"[{LEAD}]*+---[ \t]*+\r?\n(.*?)^---[ \t]*+\r?$", re.S | re.M)
_NAME = re.compile(r'(?!\.)[^/\\:*?"<>|]{1,64}(?<![. ])')
_TOOL = re.compile(r"[^\s,()]++(?:\([^()]*+\))?")


class File(NamedTuple):
    """A file in a skill's folder, such as `scripts/fill.py`."""

    path: str
    digest: str
    is_executable: bool
    content: bytes


class Document(NamedTuple):
    """A checked `SKILL.md`."""

    name: str
    description: str
    tools: tuple[str, ...]
    markdown: str
    searchable: str
    files: Sequence[File] | None = None
    """None if it came without its folder, so that the skill keeps the files that it has."""


def check_new_name(name: str) -> None:
    """Hold a new skill's name to the Agent Skills specification."""
    if name != name.lower() or not all(part.isalnum() for part in name.split("-")):
        better = "-".join(re.findall(r"[^\W_]+", name.lower())) or "pdf-processing"
        raise InvalidArgumentError(
            f"{name!r} is not a valid name for a skill; use lowercase letters and digits, with "
            f"single hyphens between them, as in {better!r}"
        )


def is_name(name: object) -> bool:
    """Whether this can name one folder, as the name of every stored skill can."""
    return isinstance(name, str) and bool(_NAME.fullmatch(name)) and name.isprintable()


def parse(markdown: str) -> Document:
    """Check a skill's text, and read its front matter."""
    if not (found := _FRONT_MATTER.match(checks.text(markdown, "the skill"))):
        if markdown.lstrip(LEAD).startswith("---\r") and "\n" not in markdown:
            raise InvalidArgumentError("the skill's lines end in CR; save it with LF or CRLF")
        raise InvalidArgumentError(
            "the skill has no front matter; begin it with `name:` and `description:` between two "
            "lines of `---` (a str is the skill's text; for a file, pass a pathlib.Path)"
        )
    fields = _load(found[1], markdown.count("\n", 0, found.start(1)))
    name, description = _required(fields, "name"), _required(fields, "description")
    if not is_name(name):
        raise InvalidArgumentError(
            f"{name!r:.80} cannot name a skill's folder; use up to 64 lowercase letters, "
            "digits and hyphens"
        )
    if not (body := markdown[found.end() :].strip()):
        raise InvalidArgumentError("the skill is empty; write instructions below its front matter")
    declared = (fields.get(key) for key in ("allowed-tools", "allowed_tools", "tools"))
    tools: Any = next(filter(None, declared), [])
    if isinstance(tools, str):
        tools = _TOOL.findall(tools)
    if not isinstance(tools, list) or not all(isinstance(tool, str) for tool in tools):
        raise InvalidArgumentError("the front matter's tools must be a list of names")
    tools = [checks.name(tool, "a tool's name") for tool in dict.fromkeys(tools) if tool]
    searchable = f"{name}: {description}\n\n{body}"
    return Document(name, description, tuple(tools), markdown, searchable)


def _required(fields: dict[str, Any], key: str) -> str:
    if fields.get(key, "") == "":
        raise InvalidArgumentError(f"the front matter has no `{key}`; add one")
    return checks.text(fields[key], f"the front matter's `{key}`").strip()


def _load(front_matter: str, lines_before: int) -> dict[str, Any]:
    import yaml

    checks.text(front_matter, "the front matter", FRONT_MATTER_BYTES)
    try:
        # This loader builds only strings, lists and dicts, so `name: no` is a name, and it expands
        # no merge keys. Its C twin would crash the process on deep nesting.
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = lines_before + 1 + (error.problem_mark.line if error.problem_mark else 0)
        raise InvalidArgumentError(
            f"the front matter is not YAML at line {line}: {error.problem!s:.200}; indent with "
            "plain spaces, and put quotes around a value that holds `: `"
        ) from None
    except (yaml.YAMLError, ValueError, OverflowError, RecursionError) as error:
        cause = str(error).partition("\n")[0]
        raise InvalidArgumentError(f"the front matter is not YAML: {cause}") from None
    if not isinstance(fields, dict):
        raise InvalidArgumentError("the front matter must be lines of `key: value`")
    return fields


def rewritable(markdown: str) -> str:
    """Accept a text that is short enough to be one side of a proposal."""
    if checks.text(markdown, "the skill in a proposal", REWRITE_BYTES).count("\n") > REWRITE_LINES:
        raise InvalidArgumentError(
            f"the skill in a proposal is over the limit of {REWRITE_LINES:,} lines; split it"
        )
    return markdown


def parse_rewrite(name: str, old: str, new: str) -> Document:
    """Check a text that is to take the place of a skill's."""
    document = parse(rewritable(new))
    if document.name != name:
        raise InvalidArgumentError(f"the text renames {name!r} to {document.name!r}; keep the name")
    if new.strip(LEAD) == old.strip(LEAD):
        raise InvalidArgumentError("the text changes nothing in the skill")
    return document
