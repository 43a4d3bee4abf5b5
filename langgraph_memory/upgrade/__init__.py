"""Converts the stores and exports of format 1, which release 0.1.0 wrote."""
