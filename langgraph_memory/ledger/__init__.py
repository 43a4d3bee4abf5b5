"""The ledger: the durable record from which the graph and every index are derived."""
