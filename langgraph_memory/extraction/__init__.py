"""Extraction: the entities and facts in a memory, found by patterns or by a language model."""
