"""Generated files on disk: what was last written, what is there now, and replacing them without loss."""

from ledger.disk import read_limited, read_or_skip, replace_file, size_in_words

__all__ = ["read_limited", "read_or_skip", "replace_file", "size_in_words"]
