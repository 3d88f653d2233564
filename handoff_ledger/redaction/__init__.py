"""Erasing text from the ledger, and from the copies that the product made."""
