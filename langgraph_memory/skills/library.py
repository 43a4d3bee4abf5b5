"""The store's skills: their versions, their runs and their proposals."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, overload

from langgraph_memory import checks
from langgraph_memory.calls import Calls, ainvoking, invoking
from langgraph_memory.errors import ConflictError, InvalidArgumentError, NotFoundError
from langgraph_memory.ledger.sessions import Change, Scope, changing, named
from langgraph_memory.skills import documents, folders, judging, records, tables, values
from langgraph_memory.skills.structured import Model
from langgraph_memory.skills.tables import SKILLS
from langgraph_memory.skills.values import Proposal, ProposalStatus, Run, Skill
from langgraph_memory.twins import twin

if TYPE_CHECKING:
    from builtins import list as List  # `list` is a method below.
    from pathlib import Path

    from langgraph_memory.backend import Backend
    from langgraph_memory.session import Session

WEAK_RUNS = 10


class Skills:
    """The skills of a whole store. Get it from `Memory.skills`.

    Every method has an async twin, named with a leading `a`. An unknown name, version or proposal
    raises `NotFoundError`.
    """

    def __init__(self, backend: "Backend") -> None:
        self._backend, self._db = backend, backend.db

    @contextmanager
    def _changing(self, ticks: int = 1) -> Iterator[Change]:
        with changing(self._db, SKILLS, ticks) as change:
            yield change
        self._backend.background.embed_later(SKILLS.key)

    def _one(self, missing: str, change: Change | None, statement: Any, **given: Any) -> Any:
        read = change.connection.execute if change else self._db.rows
        if not (found := [*read(statement, given)]):
            raise NotFoundError(missing)
        return found[0]

    def _skill(self, name: str, version: int | None, change: Change | None = None) -> Skill:
        missing, statement = f"there is no skill {name!r:.80}", records.CURRENT
        if version is not None:
            version = checks.count(version, "version")
            missing, statement = f"{missing} with version {version}", records.VERSION
        return values.skill(self._one(missing, change, statement, skill=_key(name), number=version))

    def _proposal(self, id: str, change: Change | None = None) -> Any:
        return self._one(f"there is no proposal {id!r:.80}", change, records.PROPOSAL, id=_key(id))

    @overload
    def add(self, markdown: str) -> Skill: ...
    @overload
    def add(self, markdown: PathLike[str]) -> Any: ...
    def add(self, markdown: str | PathLike[str]) -> "Skill | List[Skill]":
        """Add a skill, or a new version of one, and return its current version.

        The text that was last added under a name changes nothing when it is added again, so a
        program that loads its files at each start undoes no approval and no rollback.

        Args:
            markdown: The text of a `SKILL.md`; a `str` is never a path. Or the `Path` of a file.
                Or that of a folder, whose skills are added all or none, and returned as a list.
                The files in a skill's folder are kept with it.
        """
        path = checks.path(markdown) if isinstance(markdown, PathLike) else None
        given = folders.read(path) if path else [documents.parse(markdown)]  # type: ignore[arg-type]
        with self._changing(len(given)) as change:
            added = [values.skill(row) for row in records.add(change, given)]
        return added if path and path.is_dir() else added[0]

    def get(self, name: str, *, version: int | None = None) -> Skill:
        """Return a skill's current version, or the given one."""
        return self._skill(name, version)

    def read_file(self, name: str, path: str, *, version: int | None = None) -> bytes:
        """Return one of a skill's `files`."""
        if not (found := records.files_of(self._db, self.get(name, version=version), str(path))):
            raise NotFoundError(f"the skill {name!r} has no file {path!r:.80}")
        return found[0].content

    def list(self) -> "List[Skill]":
        """Return the current version of every skill, by name."""
        return sorted(map(values.skill, self._db.rows(records.ALL)), key=lambda skill: skill.name)

    def history(self, name: str) -> "List[Skill]":
        """Return every version of a skill, oldest first."""
        found = self._db.rows(records.HISTORY, {"skill": self.get(name).name})
        return [values.skill(row) for row in found]

    def search(self, query: str, *, limit: int = 5) -> "List[Skill]":
        """Find the skills for a task, by words and meaning, best first."""
        query, limit = checks.query(query), min(checks.count(limit, "limit"), 10_000)
        names = [hit.key for hit in self._backend.searcher.search([SKILLS.key], query, limit)]
        found = {row.name: row for row in self._db.rows(records.SEVERAL, {"names": names})}
        return [values.skill(found[name]) for name in names if name in found]

    def rollback(self, name: str, version: int) -> Skill:
        """Make an existing version current. The later ones stay."""
        with self._changing() as change:
            skill = self._skill(name, checks.count(version, "version"), change)
            records.point(change, name, version=version)
            records.index(change, [documents.parse(skill.markdown)])
        return skill

    def delete(self, name: str) -> bool:
        """Forget a skill with its versions, runs and proposals, and say whether it was there."""
        with self._backend.removing(SKILLS) as change:
            return records.remove(change, _key(name), self._backend.settings.max_delay)

    def export(self, folder: str | PathLike[str], *names: str) -> "List[Path]":
        """Write these skills, or all, each as `folder/name/`, and return each `SKILL.md`."""
        chosen = [self.get(name) for name in dict.fromkeys(names)] or self.list()
        return folders.write(checks.path(folder), chosen, partial(records.files_of, self._db))

    def record_run(
        self,
        name: str,
        *,
        task: str,
        score: float,
        feedback: str = "",
        scores: Mapping[str, float] | None = None,
        missing_instruction: str = "",
        version: int | None = None,
        session_id: "checks.Id | Session | None" = None,
        erasure_mark: int | None = None,
    ) -> Run:
        """Record how well a skill did a task.

        Args:
            name: The skill.
            task: What it was used for.
            score: From 0 to 1.
            feedback: A summary of what went well and badly.
            scores: A score for each dimension.
            missing_instruction: What the skill should have said.
            version: The version that ran; by default the current one.
            session_id: Whose text the run holds. That session's `erase` removes the run. Given a
                `Session`, so does the `erase` of any session that it reads.
            erasure_mark: What `erasure_mark` gave before the task began. If one of those sessions
                has been erased since, this raises `ConflictError` and records nothing.
        """
        if scores is not None and not isinstance(scores, Mapping):
            raise InvalidArgumentError("scores must map each dimension's name to its score")
        dimensions = {
            checks.name(key, "a dimension"): judging.score(value, f"the score of {key!r:.80}")
            for key, value in (scores or {}).items()
        }
        row: dict[str, Any] = {
            "task": checks.text(task, "the task"),
            "score": judging.score(score),
            "scores": json.dumps(dimensions),
            "feedback": judging.note(feedback, "the feedback"),
            "missing_instruction": judging.note(missing_instruction, "the missing instruction"),
        }
        scopes = _scopes(session_id)
        keys = [each.key for each in scopes]
        with changing(self._db, SKILLS) as change:
            version = self._skill(name, version, change).version
            row |= {"name": name, "version": version, "session": keys[0] if keys else None}
            new = records.add_quoting(self._db, change, tables.runs, row, scopes)
            if erasure_mark not in (None, change.connection.scalar(records.erasure_mark(keys))):
                raise ConflictError(
                    "a session that the task read was erased meanwhile, so the run is not "
                    "recorded; start it again"
                )
            return values.run(change.connection.execute(records.RUN, {"id": new}).one())

    def erasure_mark(self, session_id: "checks.Id | Session") -> int:
        """Return a number that changes when a session, or one that it reads, is erased."""
        return int(self._db.value(records.erasure_mark([key for key, _ in _scopes(session_id)])))

    def runs(self, name: str, *, limit: int = 100) -> "List[Run]":
        """Return a skill's runs, newest first."""
        given = {"skill": self.get(name).name, "most": checks.count(limit, "limit")}
        return [values.run(row) for row in self._db.rows(records.RUNS, given)]

    def _propose(
        self,
        name: str,
        *,
        model: Model,
        threshold: float = judging.THRESHOLD,
        version: int | None = None,
        session_id: "checks.Id | Session | None" = None,
    ) -> Calls[Proposal]:
        """Have a model rewrite a skill from its latest weak runs.

        The skill does not change until `approve`.

        Args:
            name: The skill.
            model: Any LangChain chat model, or a name such as "openai:gpt-4o-mini".
            threshold: A run that scored below this is weak.
            version: The version to rewrite; by default the current one.
            session_id: Show the model only the runs that this session may read.

        Raises:
            ModelError: The model failed, or wrote junk, an empty skill or a renamed one.
        """
        skill, threshold = self.get(name, version=version), judging.score(threshold, "threshold")
        version = skill.version
        keys = None if session_id is None else [key for key, _ in _scopes(session_id)]
        if not (weak := records.weak_runs(self._db, name, version, threshold, WEAK_RUNS, keys)):
            raise InvalidArgumentError(
                f"version {version} of {name!r} has no weak run (a score below {threshold}) to "
                "learn from; record one first"
            )
        answer = yield from judging.rewrite(model, skill, [values.run(run) for run in weak])
        row = {"name": name, "version": version, "status": "proposed"}
        row.update(answer.model_dump(exclude={"new_markdown"}), new_text=answer.new_markdown)
        with changing(self._db, SKILLS) as change:
            stored = self._proposal(records.add_proposal(self._db, change, row, weak), change)
        return values.proposal(stored)

    def proposal(self, id: str) -> Proposal:
        """Return a proposal, with its diff."""
        return values.proposal(self._proposal(id))

    def proposals(
        self, name: str | None = None, *, status: ProposalStatus | None = None
    ) -> "List[Proposal]":
        """Return the proposals for one skill or for all, newest first."""
        found = records.PROPOSALS
        if name is not None:
            found = found.where(tables.proposals.c.name == self.get(name).name)
        if status is not None:
            if status not in ("proposed", "approved", "rejected"):
                raise InvalidArgumentError("status must be proposed, approved or rejected")
            found = found.where(tables.proposals.c.status == status)
        return [values.proposal(row) for row in self._db.rows(found)]

    def approve(self, id: str, *, markdown: str | None = None) -> Skill:
        """Make a proposal, or your edit of it, the skill's next version, and return that.

        Approving again changes nothing.

        Raises:
            ConflictError: The skill has changed since, or the proposal was decided otherwise.
        """
        with self._changing() as change:
            found = self._proposal(id, change)
            if found.status == "approved" and markdown in (None, found.new_text):
                return self._skill(found.name, found.new_version, change)
            _check_open(found)
            if (current := self._skill(found.name, None, change).version) != found.version:
                raise ConflictError(
                    f"proposal {id} rewrites version {found.version} of {found.name!r}, but the "
                    f"skill has changed to version {current}; reject it and propose again"
                )
            text = found.new_text if markdown is None else markdown
            document = documents.parse_rewrite(found.name, found.old_text, text)
            number = records.add_version(change, document)
            records.index(change, [document])
            records.decide(change, id, status="approved", new_version=number, new_text=text)
            return self._skill(found.name, number, change)

    def reject(self, id: str) -> Proposal:
        """Close a proposal, and leave the skill as it is. Rejecting again changes nothing.

        Raises:
            ConflictError: It was approved.
        """
        with changing(self._db, SKILLS) as change:
            if (found := self._proposal(id, change)).status != "rejected":
                _check_open(found)
                records.decide(change, id, status="rejected")
            found = self._proposal(id, change)
        return values.proposal(found)

    propose, apropose = invoking(_propose), ainvoking(_propose)
    aadd: Any = twin(add)
    aget = twin(get)
    aread_file = twin(read_file)
    aerasure_mark = twin(erasure_mark)
    alist = twin(list)
    ahistory = twin(history)
    asearch = twin(search)
    arollback = twin(rollback)
    adelete = twin(delete)
    aexport = twin(export)
    arecord_run = twin(record_run)
    aruns = twin(runs)
    aproposal = twin(proposal)
    aproposals = twin(proposals)
    aapprove = twin(approve)
    areject = twin(reject)


def _key(name: object) -> str:
    """A name or an id to look up. What could not be one matches nothing."""
    if not isinstance(name, str):
        raise InvalidArgumentError(f"expected a name or an id as text, not {type(name).__name__}")
    return name if documents.is_name(name) else ""


def _scopes(session: Any) -> list[Scope]:
    """The sessions that an id or a `Session` may read, its own first."""
    if session is None:
        return []
    return (
        session.scopes
        if hasattr(session, "scopes")
        else [named(checks.name(session, "session_id"))]
    )


def _check_open(proposal: Any) -> None:
    if proposal.status != "proposed":
        undo = "; `rollback` undoes it" if proposal.status == "approved" else "; propose again"
        raise ConflictError(f"proposal {proposal.id} was already {proposal.status}{undo}")
