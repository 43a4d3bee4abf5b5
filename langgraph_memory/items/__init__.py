"""The items of a LangGraph store, as rows of the ledger."""
