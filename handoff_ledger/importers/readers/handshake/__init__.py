"""Reads a hand-kept HANDSHAKE.md."""
