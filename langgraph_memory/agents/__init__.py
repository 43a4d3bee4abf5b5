"""Middleware, nodes, tools and the retriever, each a thin layer over a session."""
