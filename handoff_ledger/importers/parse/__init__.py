"""Parsing that all the readers share: decoding, Markdown sections, entries, dates and the vocabulary."""
