"""Several trials of one model on the same inputs, and where their results part."""
