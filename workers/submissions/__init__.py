"""Backends that visitors propose: checking, approving and measuring them."""
