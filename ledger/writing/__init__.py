"""Appending signed events to this copy's own chain."""
