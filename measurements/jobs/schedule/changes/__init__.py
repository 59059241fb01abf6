"""A module for each change. `apply` makes it, and `candidates` gives values to try, mildest first."""
