"""Turns folders of Harbor tasks into episodes and their images."""
