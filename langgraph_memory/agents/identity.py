"""Whose memory a call is for. Tools, middleware and nodes all ask here; a model never chooses."""

import enum
import re
import uuid
from collections.abc import Callable, Iterable
from itertools import chain
from typing import Any, Self

from langgraph_memory.agents import runs
from langgraph_memory.checks import Id
from langgraph_memory.defaults import default_memory
from langgraph_memory.errors import IdentityError, InvalidArgumentError
from langgraph_memory.memories.session_ids import scope_of, scopes_of
from langgraph_memory.memory import Memory
from langgraph_memory.session import Session


class LeftOut(enum.Enum):
    """An argument that was not given, which differs from None."""

    LEFT_OUT = "left out"


LEFT_OUT = LeftOut.LEFT_OUT
SessionId = Id | Session | Callable[[Any], Id | Session | None] | LeftOut | None
Reads = Id | Iterable[Id] | Callable[[Any], Id | Iterable[Id] | None]

_PEOPLE = (
    "user|customer|client|member|account|tenant|owner|org|organi[sz]ation|team|workspace|company|"
    "person|patient|student|employee|player|visitor|guest|subscriber|contact|caller|sender|author"
)
_USER_LIKE_KEY = re.compile(
    rf".*({_PEOPLE})(id|uid|uuid|key|name|email|number|no|ref|info|profile)"
    r"|.*(session|thread|conversation|chat|profile)id|.*(user|customer|tenant)"
    r"|client|member|account|patient|uid|email|phone|login|identity|principal|profile"
)


def run_user(runtime: object) -> Id | None:
    """Return the run's user. Pass this function as `session_id`.

    That is the user whom the server authenticated, or `user_id` in the runtime context, or
    `user_id` in `configurable`. The owner of a server's API key is not a user.

    Raises:
        IdentityError: The run's `user_id` is not the authenticated user's.
    """
    user = _named_user(runtime)
    return None if user is LEFT_OUT else user


def _named_user(runtime: object) -> Any:
    """The run's user, or `LEFT_OUT` if the run has no place for one."""
    in_context = runs.field(getattr(runtime, "context", None), "user_id", LEFT_OUT)
    in_config = runs.configurable().get("user_id", in_context)
    # A server fills in a missing `user_id` with its caller, who may be the owner of an API key.
    if in_config == runs.configurable().get("langgraph_auth_user_id", LEFT_OUT):
        in_config = in_context
    claimed = [each for each in (in_context, in_config) if each not in (LEFT_OUT, None)]
    if authenticated := _authenticated_user(runtime):
        if any(str(each) != str(authenticated) for each in claimed):
            raise IdentityError(
                "the run's user_id is not the authenticated user's; leave user_id out, or pass a "
                "function as session_id that says whose memory this user may use"
            )
        return authenticated
    return claimed[0] if claimed else in_config


def _authenticated_user(runtime: object) -> Any:
    user = getattr(getattr(runtime, "server_info", None), "user", None)
    if user is None:
        user = runs.configurable().get("langgraph_auth_user")
    if user is None:
        return None
    from langgraph_sdk.auth.types import StudioUser

    # A server's queue may have turned the user into a dict, and wrapped that again.
    is_key_owner = isinstance(user, StudioUser) or runs.field(user, "kind") == "StudioUser"
    if is_key_owner or runs.field(user, "is_authenticated") is False:
        return None
    return runs.field(user, "identity")


def _sign_of_many_users(runtime: object) -> str | None:
    """Why a run that names no user may be anyone's. None for a bare run."""
    if getattr(runtime, "server_info", None) or "langgraph_auth_user" in runs.configurable():
        return "it is on a LangGraph server"
    if getattr(runtime, "context", None) is not None:
        return "it has a runtime context"
    if keys := runs.own_keys(runs.configurable()):
        return f"its config has {keys[0]!r}"
    if keys := runs.own_keys(runs.metadata()):
        return f"its metadata has {keys[0]!r}"
    for state in runs.states():
        nested = [each for key, each in state.items() if key[:2] != "__" and type(each) is dict]
        for key in chain(state, *nested):
            if _USER_LIKE_KEY.fullmatch(re.sub(r"[_ -]", "", str(key).lower())):
                return f"its state has {key!r}"
    return None


class Identity:
    """The arguments `session_id`, `memory` and `reads`. Making one touches no file."""

    def __init__(
        self, session_id: SessionId = LEFT_OUT, memory: Memory | None = None, reads: Reads = ()
    ) -> None:
        if memory is not None and not isinstance(memory, Memory):
            raise InvalidArgumentError(f"memory must be a Memory, not {type(memory).__name__}")
        self._who: Any = str(uuid.uuid4()) if session_id is None else session_id
        self._reads: Any = reads if callable(reads) else [each.name for each in scopes_of(reads)]
        self._memory = memory
        self.session_id: str | None = None
        """The id, unless each run brings its own."""
        if isinstance(self._who, Session):
            self.session_id = self._who.id
        elif self._who is not LEFT_OUT and not callable(self._who):
            self.session_id = scope_of(self._who).name

    def __deepcopy__(self, _: object) -> Self:
        """A copy of an agent works on the same store."""
        return self

    @property
    def memory(self) -> Memory:
        """The store. The default one is opened at its first use, which blocks."""
        if self._memory is None and isinstance(self._who, Session):
            raise InvalidArgumentError("pass memory= too: the Memory that this Session came from")
        self._memory = self._memory or default_memory()
        return self._memory

    def session(self, runtime: object = None) -> Session:
        """The session of the run in progress. This blocks, so async code calls it on a thread."""
        runtime = runtime or runs.runtime()
        reads = self._reads(runtime) if callable(self._reads) else self._reads
        timezone = runs.field(getattr(runtime, "context", None), "timezone")
        timezone = timezone or runs.configurable().get("timezone") or None
        return self._own_session(runtime).using(
            reads=() if reads is None else reads, timezone=timezone
        )

    def _own_session(self, runtime: object) -> Session:
        if self._who is LEFT_OUT:
            user = _named_user(runtime)
        else:
            user = self._who(runtime) if callable(self._who) else self._who
        if isinstance(user, Session):
            return user
        if user is LEFT_OUT:
            return self._default_session(runtime)
        if user is None or (isinstance(user, str) and not user.strip()):
            raise IdentityError(
                "the run's user id is missing or blank; pass user_id in the run's context or "
                "configurable"
            )
        session = self.memory.session(user)
        if self.session_id is None:
            self.memory.expect_many_users()
        return session

    def _default_session(self, runtime: object) -> Session:
        sign = _sign_of_many_users(runtime)
        if not sign and self.memory.expects_many_users():
            sign = "an earlier run on this store named one"
        if sign:
            raise IdentityError(
                f"this run names no user, though {sign}; pass user_id in the run's context or "
                "configurable, or give a session_id: an id, a function of the runtime or, in a "
                "program with one user, memory.default"
            )
        return self.memory.default
