"""The answer about a workload's tax, as sentences, tables and files."""
