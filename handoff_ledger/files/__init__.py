"""Generated files on disk: what was last written, what is there now, and replacing them without loss."""

from ledger.disk import replace_file  # for `cli`, which may not import `ledger`

__all__ = ["replace_file"]
