"""Timings, as sentences, tables and charts."""
