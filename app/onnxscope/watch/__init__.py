"""Watching the user's own program: what it loads and opens, how it ends, and whether the model fails without it."""
