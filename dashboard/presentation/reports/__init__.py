"""Results as the command line shows them."""
