"""One module per scenario. Each says what a backend does in its turn."""
