"""Reads the transcripts that agent hosts keep. It knows nothing of the ledger."""
