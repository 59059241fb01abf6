"""Suites, their settings and the files that they copy."""
