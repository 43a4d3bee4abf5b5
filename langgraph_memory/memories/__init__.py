"""Memories: adding them, their versions, filters, and the one operation that forgets."""
