"""A file as a read-only model, with its weights left on disk."""
