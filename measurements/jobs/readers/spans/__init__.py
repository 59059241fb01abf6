"""The spans CSV, which any trainer can write: a row for each phase of each rollout."""
