"""Why a model fails and what cures it, found by experiment: a search over trials."""
