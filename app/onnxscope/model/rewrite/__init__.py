"""Every edit of a model. Each works on a protobuf, and never on the user's file."""
