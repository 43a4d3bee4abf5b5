"""The readers that turn files into passages for `ingest`."""
