"""Models, recorded failures and helpers that the tests share."""
