"""The worker as it works: its memory, and its log."""
