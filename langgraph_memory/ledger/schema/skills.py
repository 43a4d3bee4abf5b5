"""The tables of skills, their runs and their proposals."""
