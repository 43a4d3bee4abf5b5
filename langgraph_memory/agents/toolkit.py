"""What the four memory tools do, and how they are described to a model.

LangChain's tools and the MCP server are both made of this.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, BeforeValidator, Field

from langgraph_memory import checks
from langgraph_memory.agents.options import Options
from langgraph_memory.context.prompt import Context
from langgraph_memory.context.rendering import BYTES_PER_TOKEN, excerpt
from langgraph_memory.errors import NotFoundError
from langgraph_memory.fence import fence
from langgraph_memory.memories.rows import SHORT_ID
from langgraph_memory.session import Session
from langgraph_memory.types import Answer, Record

NOTHING = "Nothing relevant is in memory."
NO_ROOM = "No match fits max_tokens."

# Providers refuse a property with no single type, so null and a lone label are let in unannounced.
NodeSet = Annotated[
    list[str], BeforeValidator(lambda v: [v] if v and isinstance(v, str) else v or [])
]


class AddArguments(BaseModel):
    """Save a fact to long-term memory, which lasts across conversations.

    Use it whenever you learn something that may matter later: a preference, a decision, a plan,
    or a fact about a person, company or project. Save one fact a call. Skip small talk, and what
    a search just returned.
    """

    data: str = Field(
        description="The fact, as a sentence that is clear without this conversation."
    )
    node_set: NodeSet = Field(default_factory=list, description="Optional topic labels.")


class SearchArguments(BaseModel):
    """Search long-term memory: earlier conversations with this user, and shared knowledge.

    Use it before you answer anything that may depend on what you were told before, and before you
    say that you do not know. Where dated memories conflict, the later one holds.
    """

    query_text: str = Field(description="A question or topic, with the names and dates you know.")
    node_set: NodeSet = Field(
        default_factory=list, description="Only memories with one of these labels. Usually empty."
    )


class ForgetArguments(BaseModel):
    """Delete a memory for good. Use it when the user asks you to forget something."""

    id: str = Field(description="The memory's id, as a search showed it.")


class UpdateArguments(ForgetArguments):
    """Correct a memory that is wrong or out of date. Search first, to find its id."""

    data: str = Field(description="The whole new text.")


class Reply(NamedTuple):
    """What a tool tells the model, and the memories that it found or changed."""

    text: str
    memories: list[Record]


@dataclass(frozen=True)
class Toolkit:
    """The tools of one session. Each blocks, and takes the fields of its class in `ARGUMENTS`.

    `InvalidArgumentError` means that the model made a mistake, and its message is for the model.
    """

    session: Session
    options: Options = field(default_factory=Options)
    manage: bool = False
    """Whether the model can update and forget, and so is shown ids."""
    questions: Mapping[str, str | None] = field(default_factory=dict)
    """The texts that the model is answering, each with its author. A search leaves them out."""
    thread_id: str | None = None
    """The thread of those texts."""

    def add_tool(self, data: str, node_set: list[str] | None = None) -> Reply:
        text = self.clean(checks.text(data))
        record = self.session.add(
            text,
            # A copy of the user's message joins the memory that the message becomes.
            thread_id=self.thread_id if data in self.questions else None,
            author=self.questions.get(data),
            node_set=[*checks.labels(self.options.node_set), *map(self.clean, node_set or ())],
            metadata=self.options.metadata,
            ttl=self.options.ttl,
            origin="tool",
        )
        saved = f"Saved as id {record.id[:SHORT_ID]}." if self.manage else "Saved."
        return Reply(saved if text == data else f"{saved} A part of it was masked.", [record])

    def search_tool(self, query_text: str, node_set: list[str] | None = None) -> Reply:
        query, filters = self.clean(checks.query(query_text)), dict(self.options.filters or {})
        # The program's labels may keep tenants apart, so the model can only choose among them.
        allowed = checks.labels(filters.get("node_set"))
        chosen = [x for x in map(self.clean, node_set or ()) if not allowed or x in allowed]
        filters["node_set"] = chosen or allowed
        found = self._lookup(query, filters)
        if found.recalled:
            return Reply(found.recalled, list(found.hits))
        if self._budget < 100 and self.session.search(query, limit=1, **filters):
            return Reply(NO_ROOM, [])
        return Reply(self._other_labels() if chosen else NOTHING, [])

    def update_tool(self, id: str, data: str) -> Reply:
        text = self.clean(checks.text(data))
        ids = [record.id for record in self._shown_as(id)]
        return Reply("Updated.", [self.session.update(each, text, origin="tool") for each in ids])

    def forget_tool(self, id: str) -> Reply:
        records = self._shown_as(id)
        self.session.delete(*(record.id for record in records))
        return Reply("Forgotten.", records)

    def answered(self, question: str, answer: Answer) -> Reply:
        """The reply of a `search_tool` that asked the graph."""
        if not answer.text.strip():
            return Reply(NOTHING, [])
        size = self._budget * BYTES_PER_TOKEN
        own = [hit for hit in answer.sources if hit.own] if self.manage else []
        lines = [f"- [id {hit.id[:SHORT_ID]}] {' '.join(hit.text.split()):.120}" for hit in own]
        sources = excerpt("\n".join(lines), "", size // 2) if lines else ""
        text = excerpt(answer.text, question, max(size - len(sources.encode()) - 32, 32))
        return Reply(fence("memories", f"{text}\n{sources}".strip()), list(answer.sources))

    def clean(self, text: str) -> str:
        """A model's argument as it may be stored or embedded."""
        return str(self.options.conversation(self.session, None).clean(text))

    @property
    def _budget(self) -> int:
        return self.options.max_tokens or Options.max_tokens

    def _other_labels(self) -> str:
        if self.options.filters:  # The session's other labels may be outside them.
            return "Nothing relevant has that label. Search again without node_set."
        if not (labels := self.session.labels()):
            return "No memory has any label. Search again without node_set."
        known = excerpt(", ".join(labels), "", max(self._budget * BYTES_PER_TOKEN - 150, 32))
        advice = "Nothing relevant has that label. Search again without node_set, or with one of:"
        return f"{advice}\n{fence('labels', known)}"

    def _shown_as(self, shown: str) -> list[Record]:
        """The memory with a short id, and every other that its line in a search stands for."""
        prefix = checks.name(shown, "id").strip().removeprefix("id").strip()
        usable = len(prefix) >= SHORT_ID and prefix.isalnum()
        same = {each.id: each for each in self.session.with_repeats(prefix)} if usable else {}
        if not same:
            raise NotFoundError(
                "this user has no single memory with that id; search, and use an id that it "
                "shows. Shared memories cannot be changed"
            )
        query = next(iter(same.values())).text[: checks.QUERY_BYTES // 4]
        hits = self._lookup(self.clean(query), self.options.filters or {}).hits
        alike = {id for hit in hits if same.keys() & hit.ids for id in hit.ids} - same.keys()
        return [*same.values(), *filter(None, map(self.session.get, sorted(alike)))]

    def _lookup(self, query: str, filters: Mapping[str, Any]) -> Context:
        # The question is a memory by now, and a request to forget may hold other news too.
        visible = [self.clean(text) for text in self.questions]
        return self.session.lookup(
            query, max_tokens=self._budget, ids=self.manage, visible=visible, **filters
        )


ARGUMENTS: dict[str, type[BaseModel]] = {
    "add_tool": AddArguments,
    "search_tool": SearchArguments,
    "update_tool": UpdateArguments,
    "forget_tool": ForgetArguments,
}
"""Each tool's arguments, by its name. A class's docstring is the tool's description."""
