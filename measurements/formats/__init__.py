"""Results as files: one module a format, and one document of a whole run that every reader produces."""
