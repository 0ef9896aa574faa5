"""The window: a thin view of trials and reports."""
