"""Drivers and their options, as pages show them."""
