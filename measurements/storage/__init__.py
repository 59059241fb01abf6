"""Samples into the database in bulk, and out of it again."""
