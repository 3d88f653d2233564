"""Imports handoff files into the ledger. `intake` runs the stages, and each imports only from those listed below it.

record.py  turns what was found into signed events
find/      chooses the files, and the git revisions, to give to the readers
readers/   one reader for each format: a document in, a `FoundFile` out
parse/     what the readers share: plain text, Markdown sections, dates and the vocabulary
found.py   the plain values that the readers produce
"""
