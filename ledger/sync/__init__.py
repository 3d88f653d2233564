"""Exchanges events with a remote: compare checkpoints, fetch what is new, verify it, store it, and send the rest."""
