"""The `e2b` driver."""
