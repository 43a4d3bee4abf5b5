"""Documents as passages: finding files, reading each format, and keeping them in step."""
