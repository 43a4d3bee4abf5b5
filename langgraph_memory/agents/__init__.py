"""The faces that LangGraph and LangChain see, each a thin layer over a session."""
