"""All the commands, in the order that `--help` lists them."""

from langgraph_memory.cli import demo, moving, operating, reading, skills, writing
from langgraph_memory.cli.common import new_app

app = new_app(
    "Long-term memory for LangGraph and LangChain agents.\n\n"
    "--location, --session and --json go before or after the command. "
    "LANGGRAPH_MEMORY_LOCATION and LANGGRAPH_MEMORY_SESSION stand in for the first two."
)
for part in (writing, reading, moving, operating, demo):
    app.add_typer(part.app)
app.add_typer(skills.app, name="skills")
