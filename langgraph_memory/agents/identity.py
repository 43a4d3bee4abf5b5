"""Whose memory a call is for. Every face asks here, and a model never chooses."""

import enum
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from langchain_core.runnables.config import var_child_runnable_config
from sqlalchemy import select, update

from langgraph_memory import settings
from langgraph_memory.checks import Id
from langgraph_memory.errors import IdentityError, InvalidArgumentError
from langgraph_memory.forking import ForkAware
from langgraph_memory.ledger.sessions import DEFAULT, Scope
from langgraph_memory.ledger.tables import store
from langgraph_memory.memories.session_ids import scope_of, scopes_of
from langgraph_memory.memory import Memory
from langgraph_memory.session import Session

if TYPE_CHECKING:
    from langgraph.runtime import Runtime


class LeftOut(enum.Enum):
    """An argument that was not given, which differs from None."""

    LEFT_OUT = "left out"


LEFT_OUT = LeftOut.LEFT_OUT
SessionId = Id | Callable[[Any], Id | None] | LeftOut | None
Reads = Id | Iterable[Id] | Callable[[Any], Id | Iterable[Id] | None]


def configurable() -> Mapping[str, Any]:
    """The `configurable` of the run in progress."""
    config = var_child_runnable_config.get()
    return (config and config.get("configurable")) or {}


def _runtime() -> "Runtime[Any]":
    from langgraph.runtime import Runtime, get_runtime

    try:
        return get_runtime() or Runtime()
    except (RuntimeError, KeyError):  # A tool that is called directly is in no graph.
        return Runtime()


def _named_user(runtime: object) -> Any:
    """The run's user, or `LEFT_OUT` if it has no place for one."""
    user = getattr(getattr(runtime, "server_info", None), "user", None)
    user = user or configurable().get("langgraph_auth_user")
    if user and (identity := user["identity"] if isinstance(user, Mapping) else user.identity):
        return identity
    context = getattr(runtime, "context", None)
    if isinstance(context, Mapping):
        in_context = context.get("user_id", LEFT_OUT)
    else:
        in_context = getattr(context, "user_id", LEFT_OUT)
    if in_context is not LEFT_OUT and in_context is not None:
        return in_context
    return configurable().get("user_id", in_context)


def run_user(runtime: object) -> Id | None:
    """Return the run's user. Pass this function as `session_id`.

    That is the server's authenticated user, else `user_id` in the runtime context, else `user_id`
    in `configurable`.
    """
    user = _named_user(runtime)
    return None if user is LEFT_OUT else user


class _Defaults(ForkAware):
    """One `Memory` for each set of default settings."""

    def __init__(self) -> None:
        self._open: dict[settings.Settings, Memory] = {}
        super().__init__()

    def _reset(self) -> None:
        self._lock = threading.Lock()

    def get(self) -> Memory:
        chosen = settings.load()
        with self._lock:
            known = self._open.get(chosen)
            if known is None or known._backend.db.closed or known._backend.db.dialect.removed():
                known = self._open[chosen] = Memory()
            return known


default_memory = _Defaults().get


class Identity:
    """A face's `session_id`, `memory` and `reads`. Making one touches no file."""

    def __init__(
        self, session_id: SessionId = LEFT_OUT, memory: Memory | None = None, reads: Reads = ()
    ) -> None:
        if memory is not None and not isinstance(memory, Memory):
            raise InvalidArgumentError(f"memory must be a Memory, not {type(memory).__name__}")
        session_id = str(uuid.uuid4()) if session_id is None else session_id
        per_run = session_id is LEFT_OUT or callable(session_id)
        self._who: Any = session_id if per_run else scope_of(session_id)
        self._reads = reads if callable(reads) else scopes_of(reads)
        self._memory = memory
        self.session_id: str | None = self._who.name if isinstance(self._who, Scope) else None
        """The id, unless each run brings its own."""

    @property
    def memory(self) -> Memory:
        """The store. The default one is opened at its first use, which blocks."""
        self._memory = self._memory or default_memory()
        return self._memory

    def session(self, runtime: object = None) -> Session:
        """The session of the run in progress. This blocks, so async code calls it on a thread."""
        scope, reads = self._who, self._reads
        if not isinstance(scope, Scope):
            scope = self._of_run(runtime or _runtime())
        if callable(reads):
            named = reads(runtime or _runtime())
            reads = [] if named is None else scopes_of(named)
        return Session(self.memory._backend, scope, reads)

    def _of_run(self, runtime: object) -> Scope:
        user = _named_user(runtime) if self._who is LEFT_OUT else self._who(runtime)
        if user is LEFT_OUT:
            if sign := self._sign_of_many_users(runtime):
                raise IdentityError(
                    f"this run names no user, though {sign}; pass user_id in the run's context "
                    "or configurable, or give a session_id"
                )
            return DEFAULT
        if user is None or (isinstance(user, str) and not user.strip()):
            raise IdentityError(
                "the run's user id is missing or blank; pass user_id in the run's context or "
                "configurable"
            )
        scope, backend = scope_of(user), self.memory._backend
        if not backend.many_users:
            if not backend.db.value(select(store.c.many_users)):
                backend.db.change(update(store).values(many_users=True))
            backend.many_users = True
        return scope

    def _sign_of_many_users(self, runtime: object) -> str | None:
        if getattr(runtime, "context", None) is not None:
            return "it has a runtime context"
        if getattr(runtime, "server_info", None) or "langgraph_auth_user" in configurable():
            return "it is on a LangGraph server"
        if self.memory._backend.db.value(select(store.c.many_users)):
            return "an earlier run on this store named one"
        return None
