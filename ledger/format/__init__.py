"""The signed format: canonical JSON, notes, events, Merkle trees, checkpoints and proofs. No I/O."""
