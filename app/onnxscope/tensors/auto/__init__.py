"""Inputs for a model that nobody has filled in, from what its graph does with them."""
