"""What is known: models, statistics, the tax, claims and file formats."""
