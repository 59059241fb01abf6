"""Runs whose load comes from several hosts. They meet in the database, and use only its clock."""
