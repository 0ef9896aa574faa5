"""The command line: a thin view of trials and reports."""
