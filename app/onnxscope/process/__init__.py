"""Child processes that never outlive us, their memory, and the ways they end."""
