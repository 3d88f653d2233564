"""Safe use of files: reads with a size limit, atomic replacement, the write lock, and errors that say what to do.

Windows will not replace, move or delete a file that a program has open, so there we wait briefly for the file, and
then name the program.
"""

import errno
import os
import sqlite3
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PureWindowsPath

from ledger.errors import FREE_SPACE, MAKE_WRITABLE, USE_MCP, Refused, TooLarge, Unavailable
from ledger.sqlite_support import translate

LOCK_PATIENCE = 300.0
SCRATCH_SUFFIX = ".handoff-tmp"
MAX_FILE_BYTES = 16 << 20
MAX_KEY_BYTES = 64 << 10
MAX_DOCUMENT_BYTES = 32 << 20
"""For a generated file, and any file that may be one."""
MAX_LOCAL_BYTES = 64 << 20
"""For the records and caches that we keep, some of which grow with the ledger."""

# A virus scanner, an indexer or a reader lets go within a second. An editor or a server does not.
_PAUSES = (0.01, 0.02, 0.04, 0.08, 0.15, 0.3, 0.4)
_SEARCH_SECONDS = 10.0
_SHARING_VIOLATION = 32
_FOLDERS_TOO = 0x02000000  # FILE_FLAG_BACKUP_SEMANTICS
_holders: set[tuple[int, Path]] = set()


def read_limited(path: Path, limit: int = MAX_FILE_BYTES, remedy: str = "move it away, then try again") -> bytes:
    """Return a file's bytes. Raises TooLarge if there are more than `limit`, even from a device that never ends."""
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if size <= limit:
            # read(n) allocates n bytes, so ask for the whole limit only if the file is longer than it said.
            data = file.read(size + 1)
            if len(data) > size:
                data += file.read(limit - size)
            if len(data) <= limit:
                return data
    raise TooLarge(f"{path} is over the size limit of {size_in_words(limit)}.", remedy)


def read_or_skip(path: Path, limit: int = MAX_FILE_BYTES) -> bytes:
    """As `read_limited`, but a file over the limit gives no bytes. Never use it on a file that must be written back."""
    try:
        return read_limited(path, limit)
    except TooLarge:
        return b""


def names_in(folder: Path) -> list[str]:
    """A folder's entries in order, or none if it is missing or a sandbox hides it."""
    with suppress(OSError):
        return sorted(os.listdir(folder))
    return []


def size_in_words(size: int) -> str:
    return f"{size / (1 << 20):g} MiB" if size >= 1 << 20 else f"{size / 1024:g} KiB"


def scratch_beside(path: Path) -> Path:
    """Make a hidden name beside `path`. It names the locks now held, so that their next holder can remove it."""
    return path.with_name(f".{_lock_tag()}-{os.urandom(6).hex()}{SCRATCH_SUFFIX}")


def sweep(folder: Path) -> None:
    """Remove the scratch files that were made under the lock now held, and anyone's that are a day old."""
    ours, long_ago = f".{_lock_tag()}-", time.time() - 86400
    with suppress(OSError):
        for scratch in list(folder.glob(f".*{SCRATCH_SUFFIX}")):
            with suppress(OSError):
                if (scratch.name.startswith(ours) and ours != ".-") or scratch.lstat().st_mtime < long_ago:
                    remove_scratch(scratch)


def remove_scratch(scratch: Path) -> None:
    """Remove a file or a whole folder that nothing needs, as far as that can be done."""
    import shutil

    shutil.rmtree(scratch, ignore_errors=True)
    if sys.platform == "win32" and scratch.is_dir():  # read-only files are left, such as git's packs
        for file in scratch.rglob("*"):
            with suppress(OSError):
                _make_writable(file)
        shutil.rmtree(scratch, ignore_errors=True)
    elif os.path.lexists(scratch):
        with suppress(OSError):
            remove_file(scratch)


def remove_file(path: Path) -> None:
    """Remove a file if it is there."""
    _change(partial(path.unlink, missing_ok=True), path)


def move_over(source: Path, target: Path) -> None:
    """Rename `source` atomically, in place of any file at `target`."""
    _change(partial(os.replace, source, target), target)


def _change(change: Callable[[], None], path: Path) -> None:
    """Replace or remove `path`. On Windows, retry if that is denied because the file is read-only or open."""
    for pause in _PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return change()
        with suppress(OSError):
            _make_writable(path)
        time.sleep(pause)
    try:
        return change()
    except PermissionError as error:
        if is_open(path):
            raise PermissionError(error.errno, "another program has it open", str(path)) from error
        raise


def _make_writable(path: Path) -> None:
    if not path.is_symlink():
        path.chmod(0o700)


def _lock_tag() -> str:
    held = sorted(path for thread, path in _holders.copy() if thread == threading.get_ident())
    return "".join(f"{zlib.crc32(os.fsencode(path)):08x}" for path in held)


def write_scratch(path: Path, data: bytes, *, durable: bool = False, mode: int = 0o666) -> Path:
    """Write `data` to a hidden file beside `path`, ready to be moved into its place."""
    if not os.path.isdir(path.parent):  # it nearly always is, and asking is quicker than failing to make it
        path.parent.mkdir(parents=True, exist_ok=True)
    scratch = scratch_beside(path)
    try:
        with open(scratch, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            if durable:
                file.flush()
                sync_file(file.fileno())
    except BaseException:
        with suppress(OSError):
            scratch.unlink()
        raise
    return scratch


def replace_file(path: Path, data: bytes, *, durable: bool = False, mode: int = 0o666) -> None:
    scratch = write_scratch(path, data, durable=durable, mode=mode)
    try:
        move_over(scratch, path)
    except OSError:
        remove_scratch(scratch)
        raise
    if durable:
        sync_folder(path.parent)


def sync_file(descriptor: int) -> None:
    """Return once the file's bytes would survive a power cut."""
    if sys.platform == "darwin":
        import fcntl

        # A plain fsync leaves them in the drive's cache. Network file systems support only that.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


def sync_folder(folder: Path) -> None:
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            sync_file(descriptor)
        finally:
            os.close(descriptor)


def holds_lock(path: Path) -> bool:
    return (threading.get_ident(), path) in _holders


@contextmanager
def locked(path: Path, patience: float = LOCK_PATIENCE) -> Iterator[None]:
    """Hold the lock file at `path`. The system releases it if the process dies."""
    holder = (threading.get_ident(), path)
    if holder in _holders:
        message = "This thread has a batch open on the same ledger, and would wait for itself."
        raise Refused(message, "do it after the batch")
    release = _take_lock(path, patience)
    _holders.add(holder)
    try:
        yield
    finally:
        _holders.discard(holder)
        release()


def _take_lock(path: Path, patience: float) -> Callable[[], None]:
    """Wait for the lock, and return a function that releases it."""
    if sys.platform == "win32":
        import filelock

        lock = filelock.FileLock(path)
        try:
            lock.acquire(timeout=patience)
        except filelock.Timeout as error:
            raise _held_too_long(path, patience) from error
        return lock.release
    # filelock makes this same call here, but importing it costs more than a whole write.
    import fcntl

    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666)
    try:
        deadline, pause = time.monotonic() + patience, 0.001
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return partial(os.close, descriptor)
            except BlockingIOError as error:
                if time.monotonic() > deadline:
                    raise _held_too_long(path, patience) from error
                time.sleep(pause)
                pause = min(pause * 1.5, 0.02)
    except BaseException:
        os.close(descriptor)
        raise


def _held_too_long(path: Path, patience: float) -> Unavailable:
    return Unavailable(f"Another process has held {path} for over {patience:g} s.", "stop it, or try again")


@contextmanager
def translate_errors(database: Path) -> Iterator[None]:
    """Turn the system's and SQLite's errors into ours, each with its remedy."""
    try:
        yield
    except sqlite3.Error as error:
        raise translate(error, database) from error
    except OSError as error:
        place = Path(os.fsdecode(error.filename)) if error.filename else database
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise Unavailable(f"The disk that holds {place.parent} is full.", FREE_SPACE) from error
        if error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
            if error.filename and is_open(place):
                raise _open_file_error(place) from error
            remedy = USE_MCP if place.parent == database.parent and database.suffix == ".db" else MAKE_WRITABLE
            raise Unavailable(f"{place.parent} is read-only or closed to this user.", remedy) from error
        raise Unavailable(f"{place}: {error.strerror or error}.", "put that right, then try again") from error


def is_open(path: Path) -> bool:
    """Whether a program has the file open on Windows, whose "access denied" also covers a forbidden file."""
    if sys.platform == "win32":
        import _winapi

        try:
            handle = _winapi.CreateFile(str(path), _winapi.GENERIC_READ, 0, 0, _winapi.OPEN_EXISTING, _FOLDERS_TOO, 0)
        except OSError as error:
            return error.winerror == _SHARING_VIOLATION
        _winapi.CloseHandle(handle)
    return False


def require_closed(files: Iterable[Path]) -> None:
    """Refuse if any of the files stays open. Call it before moving them, so that none is moved unless all can be."""
    for file in files:
        pauses = list(_PAUSES)
        while is_open(file):
            if not pauses:
                raise _open_file_error(file)
            time.sleep(pauses.pop(0))


def _open_file_error(path: Path) -> Unavailable:
    program = _program_with(path) or "another program"
    message = f"{path} is open in {program}, and Windows cannot replace or remove it until it is closed."
    return Unavailable(message, "close that program, then run the command again")


def _program_with(path: Path) -> str | None:
    import psutil

    # Listing a process's files is slow, so our own commands go first, and the search has a time limit.
    commands = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            commands.append((process, process.cmdline() or [process.name()]))
    commands.sort(key=lambda pair: not _is_ours(pair[1]))
    deadline = time.monotonic() + _SEARCH_SECONDS
    for process, command in commands:
        if time.monotonic() > deadline:
            break
        with suppress(psutil.Error, OSError, RuntimeError):
            named_alike = (file.path for file in process.open_files() if Path(file.path).name == path.name)
            if any(path.samefile(file) for file in named_alike):
                return f"{_describe(command)} (process {process.pid})"
    return None


def _is_ours(command: list[str]) -> bool:
    return any(PureWindowsPath(word).stem in ("handoff", "handoff_ledger") for word in command)


def _describe(command: list[str]) -> str:
    """Name a program without its arguments, which may hold a credential."""
    if _is_ours(command) and "mcp" in command:
        return "an agent's handoff MCP server"
    return PureWindowsPath(command[0]).name
