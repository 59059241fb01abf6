"""Which results answer a question. Pages, commands, the API and claims ask here. See docs/results.md."""
