"""Dialogs. None of them runs its own event loop, so the window stays alive behind each."""
