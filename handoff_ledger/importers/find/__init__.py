"""Chooses what to import: the likely files in a folder, and their revisions in git."""
