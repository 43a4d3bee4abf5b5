"""All the commands, in the order that `--help` lists them."""

from langgraph_memory.cli.common import new_app

app = new_app("Long-term memory for LangGraph and LangChain agents.")
