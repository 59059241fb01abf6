"""A job's audit and replays, as sentences and tables."""
