"""All the commands, in the order that `--help` lists them."""

from typing import Annotated

import typer

from langgraph_memory.cli import demo, moving, operating, output, reading, serving, skills, writing
from langgraph_memory.cli.common import new_app

app = new_app(
    "Long-term memory for LangGraph and LangChain agents.\n\n"
    "--location, --session and --json go before or after the command. "
    "LANGGRAPH_MEMORY_LOCATION and LANGGRAPH_MEMORY_SESSION stand in for the first two."
)
for part in (writing, reading, moving, operating, serving, demo):
    app.add_typer(part.app)
app.add_typer(skills.app, name="skills")
app.add_typer(serving.token_app, name="token")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        output.say(version("langgraph-memory-cognee"))
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass
