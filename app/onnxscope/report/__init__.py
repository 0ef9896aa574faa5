"""A report is an outcome written down, with all that a stranger needs to act on it."""
