"""The environment tax: the share of an RL iteration that a free environment would save. See docs/tax.md."""
