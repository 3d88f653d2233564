"""This machine's private keys for one ledger: a file for each name, made on first use."""

import errno
import os
from pathlib import Path

from ledger.disk import MAX_KEY_BYTES, read_limited, replace_file, sync_folder, write_scratch
from ledger.errors import Malformed, TooLarge, Unavailable
from ledger.format.notes import Signer


class Keyring:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.key"

    def find(self, name: str) -> Signer | None:
        try:
            signer = Signer.parse(read_limited(self.path(name), MAX_KEY_BYTES).decode("ascii", "replace").strip())
            if signer.verifier.name != name:
                raise Malformed("It holds the key of another name.")
            return signer
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (Malformed, TooLarge) as error:
            raise Unavailable(
                f"The key file {self.path(name)} is damaged. {error.message}",
                f"put it back from a backup, or: handoff key rotate {name}",
            ) from error

    def obtain(self, name: str) -> Signer:
        """Return the key of that name, making it first if there is none."""
        return self.find(name) or self.keep(Signer(name))

    def replace(self, signer: Signer) -> Signer:
        """Save a key, durably, in place of any that has its name."""
        make_keys_folder(self.folder)
        replace_file(self.path(signer.verifier.name), _content(signer), durable=True, mode=0o600)
        return signer

    def keep(self, signer: Signer) -> Signer:
        """Save a new key, durably. If another process saved one first, that one is kept and returned."""
        name = signer.verifier.name
        try:
            make_keys_folder(self.folder)
            scratch = write_scratch(self.path(name), _content(signer), durable=True, mode=0o600)
            try:
                os.link(scratch, self.path(name))
            except FileExistsError:
                return self.obtain(name)
            except OSError:  # a file system without hard links
                scratch.replace(self.path(name))
            finally:
                scratch.unlink(missing_ok=True)
            sync_folder(self.folder)
        except OSError as error:
            if error.errno == errno.ENOSPC:
                raise  # the caller reports a full disk
            raise Unavailable(
                f"{name} has no key yet, and none can be made in {self.folder} ({error.strerror}).",
                "use the handoff server's MCP tool, or run the command once where that folder can be written",
            ) from error
        return signer


def make_keys_folder(folder: Path) -> None:
    """Make the folder, and have git ignore it and the spare copy beside it: any folder may lie in a repository."""
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not (ignore := folder.with_name(".gitignore")).exists():
        replace_file(ignore, b"*\n", durable=True)
    folder.mkdir(mode=0o700, exist_ok=True)


def _content(signer: Signer) -> bytes:
    return f"{signer.secret()}\n".encode()
