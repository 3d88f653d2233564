"""Checking that events, checkpoints and anchors are what was signed."""
