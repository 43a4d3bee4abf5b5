"""The knowledge graph: its rows in the ledger, the cognee that builds them, and its page."""
