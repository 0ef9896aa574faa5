"""What the window shows, apart from how: open models, their trials, and the threads that work on them."""
