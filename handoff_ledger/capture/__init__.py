"""Turns what a transcript shows into signed facts, and text that stays on this machine."""
