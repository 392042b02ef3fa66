"""Parameter validation, message formatting, progress and thread counts, for every other package."""
