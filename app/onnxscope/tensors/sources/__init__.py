"""The user's own data: typed, pasted, or in a file."""
