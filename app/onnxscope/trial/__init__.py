"""A trial loads, and perhaps runs, one model under one setup in a worker, and always ends in an outcome."""
