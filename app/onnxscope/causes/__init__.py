"""Why things fail, as types: parsed once from other programs' messages, and put into words last."""
