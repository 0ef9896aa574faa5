"""Ways to look at a tensor."""
