"""Which results answer a question. Pages, commands, the API and claims all ask here. See docs/board.md."""
