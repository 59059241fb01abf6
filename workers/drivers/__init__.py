"""The driver contract, and one module per driver."""
