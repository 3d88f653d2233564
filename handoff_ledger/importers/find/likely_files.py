"""Finds the files to import, and reads each. One that cannot be read does not stop the rest."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Set
from contextlib import suppress
from enum import IntEnum
from pathlib import Path, PurePath

from pathspec import GitIgnoreSpec

from handoff_ledger.decoding import decode
from handoff_ledger.importers.found import FoundFile
from handoff_ledger.importers.parse.text import generator_in, load, plain_text, real
from handoff_ledger.importers.readers.cross_check import reconcile
from handoff_ledger.importers.readers.dispatch import read_bytes
from handoff_ledger.layout import FOLDER
from ledger.errors import Refused
from ledger.git import Git

_UNREAD = ("unknown", "refused")

PROSE = (".md", ".markdown", ".mdx", ".txt", ".xml")
TASK_DATA = ("tasks.json", "state.yaml", "state.yml")

_HANDOFF = (
    r"hand[-_ ]?(?:off|over)|next[-_ ]?session|what'?s[-_ ]?next|(?:claude|codex|gemini|agent)[-_ ]progress"
    r"|continue[-_ ]here|引き?継|交接|인수인계|(?:ü|ue)bergabe|passation|traspaso|передача[-_ ](?:дел|контекста|сессии)"
)
_SURE_NAME = re.compile(rf"{_HANDOFF}|^handshake$")
_POSSIBLE_NAME = re.compile(
    r"handshake|rollup|^(?:thread|brief)[-_ ]|^(?:progress|stuck-report|active[-_]?context)$"
    r"|session[-_ ]?(?:[0-9]|notes|log|summary|state|context)|(?:last|current)[-_ ]session"
    r"|^[0-9]{4}-[0-9]{2}-[0-9]{2}_[0-9]{2}-[0-9]{2}_"
)
_OPENING = re.compile(
    rf"\A\W{{0,20}}[^\n]{{0,60}}(?:{_HANDOFF})|^# [^\n]{{0,60}}(?:{_HANDOFF})|^#+ § [a-z]|^invoked_by:"
    r"|<work_remaining>",
    re.MULTILINE,
)
_NEVER = re.compile(r"(?:readme|changelog|contributing|licen[cs]e|agents|claude|gemini|skill)(?:\..*)?")
_PEEK = 2048
# An even number of bytes that ends in an ASCII one cuts no character in half, in UTF-8 or UTF-16.
_WHOLE_CHARACTERS = re.compile(rb"(?s)(?:..)*.[\x00-\x7f]")


class _Wanted(IntEnum):
    BESIDE_HANDOFFS = 0
    IF_READABLE = 1
    ALWAYS = 2


class Search:
    """Takes each file in `paths`, and the likely files in each folder. Files that `ledger` generated are left out.

    Folders with a name in `but` are not searched.
    """

    def __init__(self, paths: Iterable[Path], ledger: str | None = None, but: Set[str] = frozenset()) -> None:
        self._but = but
        self.empty_folders: list[Path] = []
        """Once all is read, the folders that gave nothing."""
        self._ledger = ledger or ""
        self._folders: dict[str, dict[Path, _Wanted]] = defaultdict(dict)
        self._seen: dict[str, tuple[str, Path]] = {}
        self._refused: list[FoundFile] = []
        for path in paths:
            if os.path.isdir(path):
                self.empty_folders.append(path)
                self._search(path)
            else:
                self._want(path, _Wanted.ALWAYS)

    def __len__(self) -> int:
        return len(self._seen)

    def read(self, step: Callable[[], None] = lambda: None) -> Iterator[FoundFile]:
        """Read the files a folder at a time, and check each folder's files against each other."""
        for wanted in self._folders.values():
            files = []
            for path, how in wanted.items():
                file = read_file(path)
                step()
                is_taken = file.kind == "index" if how == _Wanted.BESIDE_HANDOFFS else file.kind not in _UNREAD
                if how == _Wanted.ALWAYS or is_taken or _is_expected(path):
                    files.append(file)
            if any(wanted[file.path] != _Wanted.BESIDE_HANDOFFS for file in files):
                self.empty_folders = [
                    root for root in self.empty_folders if not any(f.path.is_relative_to(root) for f in files)
                ]
                yield from reconcile(files)
        yield from self._refused

    def _search(self, root: Path) -> None:
        by_folder: dict[Path, list[Path]] = defaultdict(list)
        for path in _list_files(root, self._note_unreadable):
            is_text = path.suffix.lower() in (*PROSE, "") or path.name.lower() in TASK_DATA
            is_text = is_text and self._but.isdisjoint(path.parent.relative_to(root).parts)
            if is_text and os.path.lexists(path) and not os.path.isdir(path):
                by_folder[path.parent].append(path)
        before = len(self)
        for paths in by_folder.values():
            siblings = {path.name.lower() for path in paths}
            for path in paths:
                self._offer(path, root, self._judge(path, siblings))
        # If nothing in the named folder looks likely, try all its prose, unless it is a project's top.
        if len(self) == before and not any(os.path.lexists(root / mark) for mark in (".git", ".handoff")):
            for path in filter(_may_be_prose, by_folder[root]):
                self._offer(path, root, None if _generator_of(path) else _Wanted.IF_READABLE)

    def _judge(self, path: Path, siblings: set[str]) -> _Wanted | None:
        if path.suffix and (generator := _generator_of(path)):
            return None if self._ledger.startswith(generator) else _Wanted.ALWAYS
        if is_surely_named(path):
            return _Wanted.ALWAYS
        if path.name.lower() == "index.md":
            return _Wanted.BESIDE_HANDOFFS if len(siblings) > 1 else None
        return _Wanted.IF_READABLE if _is_possible(path, siblings) else None

    def _offer(self, path: Path, root: Path, how: _Wanted | None) -> None:
        if how is None:
            return
        # A stranger's repository must not be able to draw a private file into the ledger.
        if real(path).is_relative_to(real(root)):
            self._want(path, how)
        elif how == _Wanted.ALWAYS:
            refusal = Refused(f"{path.name} is a link that leads out of the folder.", "name it outright to import it")
            self._refused.append(refused(path, refusal))

    def _want(self, path: Path, how: _Wanted) -> None:
        folder, first = self._seen.setdefault(os.path.realpath(path), (os.path.realpath(path.parent), path))
        self._folders[folder][first] = max(how, self._folders[folder].get(first, how))

    def _note_unreadable(self, error: OSError) -> None:
        folder = Path(error.filename)
        refusal = Refused(f"{folder} cannot be read: {error.strerror}.", "check its permissions")
        self._refused.append(refused(folder, refusal))


def read_file(path: Path, data: bytes | None = None) -> FoundFile:
    """Read `data`, or else the file on disk. A refusal comes back as a file of the kind "refused"."""
    try:
        return read_bytes(path, load(path) if data is None else data)
    except Refused as refusal:
        return refused(path, refusal)


def refused(path: Path, refusal: Refused) -> FoundFile:
    return FoundFile(path=path, kind="refused", warnings=(f"{refusal.message} Next: {refusal.remedy}.",))


def _is_expected(path: Path) -> bool:
    """Whether it lies in a task run or a handoffs folder, where an unreadable file is reported."""
    is_run = path.name.lower() in TASK_DATA and all(os.path.lexists(path.with_name(name)) for name in TASK_DATA[:2])
    return is_run or is_among_handoffs(path)


def is_surely_named(path: PurePath) -> bool:
    """Whether it has a handoff's name. Such a file is reported even if it turns out to be no handoff."""
    is_text = path.suffix.lower() in PROSE or path.name in ("HANDOFF", "HANDOVER", "HANDSHAKE")
    return is_text and bool(_SURE_NAME.search(_plain(path.stem)))


def is_among_handoffs(path: PurePath) -> bool:
    """Whether it is in a folder such as `handoffs`, and not merely in a project with that word in its name."""
    folder = _plain(path.parent.name)
    return _may_be_prose(path) and bool(re.fullmatch(rf"[._]?(?:sessions?[-_ ])?(?:{_HANDOFF})s?", folder))


def _may_be_prose(path: PurePath) -> bool:
    return path.suffix.lower() in PROSE and not _NEVER.fullmatch(_plain(path.stem))


def _is_possible(path: Path, siblings: set[str]) -> bool:
    """Whether it is worth offering to the readers. `siblings` are the folder's file names, in lower case."""
    name = path.name.lower()
    if name in TASK_DATA:
        return bool(siblings & {*TASK_DATA, "next-session.md", "progress.md"} - {name})
    if not _may_be_prose(path):
        return False
    return is_among_handoffs(path) or bool(_POSSIBLE_NAME.search(_plain(path.stem))) or _opens_like_a_handoff(path)


def _generator_of(path: Path) -> str | None:
    """The ledger that the file's footer names."""
    return generator_in(_peek(path, from_end=True))


def _opens_like_a_handoff(path: Path) -> bool:
    opening = _peek(path)
    if len(opening) == _PEEK and (whole := _WHOLE_CHARACTERS.match(opening)):
        opening = whole[0]
    try:
        return bool(_OPENING.search(_plain(plain_text(opening, path.name)[0])))
    except Refused:
        return False


def _peek(path: Path, *, from_end: bool = False) -> bytes:
    if not os.path.isfile(path):  # opening a pipe would wait for ever
        return b""
    try:
        with path.open("rb") as file:
            file.seek(max(0, path.stat().st_size - _PEEK) if from_end else 0)
            return file.read(_PEEK)
    except OSError:
        return b""


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).lower()


_FOREIGN = {".git", ".hg", ".svn", ".backups", ".cache", ".tox", ".venv", "node_modules", "site-packages", "venv"}
_AGENT_FOLDERS = {".agent", ".agents", ".claude", ".codex", ".cursor", ".gemini", ".github", ".opencode"}
# A handoff.md in one of these tells an agent how to write a handoff.
_INSTRUCTIONS = {"agents", "command", "commands", "plugins", "prompts", "rules", "skills", "workflows", "worktrees"}


def _list_files(root: Path, unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    """The files that git does not ignore. Links to folders are not followed. `unreadable` hears of each failure."""
    listed = Git(root, timeout=120).ask("ls-files", "--cached", "--others", "--exclude-standard", "-z")
    if not listed:  # no repository, or a folder that git ignores and that was named all the same
        return _walk(root, unreadable)
    names = sorted(set(listed.split("\0")) - {""})
    return (root / name for name in names if not is_passed_over(PurePath(name).parent))


def is_passed_over(folder: PurePath) -> bool:
    """Whether it holds packages, copies or instructions. `folder` is relative to where the search began."""
    return any(
        name in _FOREIGN
        or (above in _AGENT_FOLDERS and name in _INSTRUCTIONS)
        or (above == FOLDER and name in ("backups", "local"))
        for above, name in zip(("", *folder.parts), folder.parts, strict=False)
    )


def _walk(root: Path, unreadable: Callable[[OSError], None]) -> Iterator[Path]:
    ignores: dict[Path, GitIgnoreSpec] = {}
    for name, folders, files in os.walk(root, onerror=unreadable):
        folder = Path(name)
        with suppress(Refused):
            lines = decode(load(folder / ".gitignore")).text.splitlines()
            ignores[folder] = GitIgnoreSpec.from_lines(filter(_is_pattern, lines))
        yield from (folder / file for file in sorted(files) if not _is_ignored(folder / file, "", ignores))
        ours = (below for below in folders if not is_passed_over(folder.relative_to(root) / below))
        folders[:] = sorted(below for below in ours if not _is_ignored(folder / below, "/", ignores))


def _is_pattern(line: str) -> bool:
    """Whether a line is a valid pattern. git passes over a bad one, where pathspec would refuse the whole file."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True


def _is_ignored(path: Path, suffix: str, ignores: dict[Path, GitIgnoreSpec]) -> bool:
    """Whether the nearest .gitignore that names the path ignores it. `suffix` is "/" for a folder."""
    specs = ((ignores[above], path.relative_to(above).as_posix()) for above in path.parents if above in ignores)
    verdicts = (spec.check_file(name + suffix).include for spec, name in specs)
    return next((verdict for verdict in verdicts if verdict is not None), False)
