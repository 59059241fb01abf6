"""A job is a user's own training or evaluation run, known from its logs."""
