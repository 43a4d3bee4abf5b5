"""Search: words, meaning and hops over facts, without waiting for cognee."""
