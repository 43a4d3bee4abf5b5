"""The commands that open a store to other clients: `serve`, `mcp` and `token`."""

import os
import signal
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated

from typer import Argument, Option

from langgraph_memory.cli import output
from langgraph_memory.cli.common import Run, command, new_app
from langgraph_memory.errors import InvalidArgumentError, LangGraphMemoryError, ModelError

app = new_app("Serve a store.")
token_app = new_app("Make, list and revoke the server's tokens.")

PORT = 8765
Port = Annotated[int, Option(min=0, max=65_535, help="The port. 0 takes any free one.")]


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise LangGraphMemoryError(
            f"{error.name} is missing; install the extra langgraph-memory-cognee[server]"
        ) from None


@command(app, "serve")
def serve(
    run: Run,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = PORT,
    allow_host: Annotated[
        list[str] | None, Option(help="A name by which clients reach it. May be repeated.")
    ] = None,
) -> None:
    """Serve the console at /, REST under /v1 and MCP at /mcp."""
    _serve_until_stopped(run, host, port, allow_host or ())


def serve_showcase(run: Run, port: int) -> None:
    """Fill the run's store with made-up users, and serve it."""
    from langgraph_memory.cli import showcase

    output.note("Filling a temporary store. Its people and their assistant's replies are made up.")
    memory = run.memory(create=True, background=True)
    memory.load_embedder(progress=True)
    showcase.fill(memory)
    _serve_until_stopped(run, "127.0.0.1", port)


def _serve_until_stopped(run: Run, host: str, port: int, names: Sequence[str] = ()) -> None:
    """Serve the run's store. If it has no admin token, make one and print a link with it."""
    with _needing_the_extra():
        import uvicorn

        from langgraph_memory.server.app import create_app

    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # Bind before making the first admin token. If the port were in use, that token's sign-in
    # link, which is printed only once, would be lost.
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise LangGraphMemoryError(f"cannot listen on {host}: {error.strerror}") from None
    run.closing.enter_context(listener)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Not every event loop sets it.
    memory = run.memory(create=True, background=True)
    _check_embedder(run)
    application = create_app(memory, allowed_hosts=[host, *names])

    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    url = f"http://{f'[{local}]' if ':' in local else local}:{listener.getsockname()[1]}/"
    lines, link = [f"Console  {url}", f"REST     {url}docs", f"MCP      {url}mcp", ""], None
    if any(each.admin for each in memory.tokens.list()):
        lines.append("To sign in, use an admin token: `langgraph-memory token create --admin`.")
    else:
        link = f"{url}#token={memory.tokens.create(admin=True, name='First sign-in')}"
        lines += ["This link signs you in as an admin. It is shown only once.", link]
    run.show({"url": url, "sign_in": link}, "\n".join(lines))

    # No access log, since its URLs would hold users' ids and documents' names.
    config = uvicorn.Config(
        application, log_level="warning", access_log=False, ws="none", timeout_graceful_shutdown=10
    )
    # uvicorn raises the signal again once it has stopped, and the store must still be closed.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    uvicorn.Server(config).run([listener])


def _check_embedder(run: Run) -> None:
    """Fail now, and not at every search, if the store's vectors are another embedder's."""
    with suppress(ModelError):  # Searches go by words until the embedder is there.
        run.memory().load_embedder(wait=False)


@command(app, "mcp", session=True)
def mcp(run: Run) -> None:
    """Serve one session's tools and profile as MCP, over stdin and stdout."""
    if run.shared or not run.names_session:
        raise InvalidArgumentError("pass --session ID, or --default for a one-user program's store")
    with _needing_the_extra():
        import asyncio

        from langgraph_memory.server.mcp_server import serve_stdio

    # A desktop client starts this in a folder of its own, where a new store would go unnoticed.
    is_named = bool(run.location or os.environ.get("LANGGRAPH_MEMORY_LOCATION"))
    run.memory(create=is_named, background=True)
    _check_embedder(run)
    asyncio.run(serve_stdio(run.session()))


@command(token_app, "create")
def create(
    run: Run,
    session: Annotated[
        str | None, Option("--session", "-s", help="The session it reaches.")
    ] = None,
    admin: Annotated[bool, Option("--admin", help="Let it name any session instead.")] = False,
    name: Annotated[str | None, Option(help="A reminder of who or what uses it.")] = None,
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    if admin == (session is not None):
        raise InvalidArgumentError("pass either --session ID or --admin")
    token = run.memory(create=True).tokens.create(session, admin=admin, name=name)
    run.show({"token": token}, token)


@command(token_app, "list")
def list_(run: Run) -> None:
    """List the tokens, without their secrets."""
    tokens = run.memory().tokens.list()
    rows = (
        (
            each.id,
            "admin" if each.admin else "session",
            each.session_id or "",
            each.name or "",
            f"{each.created_at:%Y-%m-%d}",
        )
        for each in tokens
    )
    run.show_table(tokens, ("id", "kind", "session", "name", "created"), rows)


@command(token_app, "revoke")
def revoke(
    run: Run, id: Annotated[str, Argument(help="An id from `token list`, or the token itself.")]
) -> None:
    """Revoke a token. A running server refuses its next request."""
    run.memory().tokens.revoke(id)
    run.show({"revoked": True}, "Revoked.")
