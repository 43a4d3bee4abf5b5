"""Conversations: transcripts, and the promotion of their turns to memories."""
