"""The tables of the LangGraph store."""
