"""LangGraph's `BaseStore`, on the ledger."""
