"""Describes a branch's work in a form that can be recognised after a rebase or a squash, and in another clone.

Those change every commit's id, but not the lines that the branch added. So an event keeps checksums of a few of them.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zlib import crc32

from handoff_ledger.branches import caches
from handoff_ledger.branches.refs import Refs
from handoff_ledger.evidence.secrets import find_credential

PATCH = (
    *("-p", "-U0", "--full-index", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative"),
    *("--src-prefix=a/", "--dst-prefix=b/", "--submodule=short"),
)
_FILES = 6
_LINES = 4
_COMMITS = 30
_MOST_CHANGED = 200
_NEW_FILE_BYTES = 8192
OURS = re.compile(r"(^|/)(\.handoff/|HANDSHAKE\.md$)")
# A move that brought a branch the commits of another.
_BORROWED = re.compile(r"(?:merge|pull .*origin) (.*): Fast-forward|.*\(finish\): \S+ onto (\w+)")


def describe(root: Path, pinned: Sequence[str] = ()) -> dict[str, Any]:
    """Return a body's `branch`, `commit` and `work`. `pinned` names the files that the event is about, if any."""
    refs = Refs.of(root)
    if refs is None or not refs.commit:
        return refs.position() if refs else {}
    paths = [(root / path).relative_to(refs.top).as_posix() for path in pinned]
    base, committed, changes = refs.commit, False, _uncommitted(refs, paths) if paths else {}
    if not changes:
        others = [] if refs.branch in refs.trunks else _others(refs)
        base = (refs.ask("merge-base", refs.commit, *others) or "").strip() if others else ""
        if not base:  # all of a trunk's commits are its own, and are never rewritten
            return refs.position()
        committed = base != refs.commit or refs.commit in refs.own_commits(refs.branch)
        if base != refs.commit:
            changes = changed_lines(refs.ask("diff", *PATCH, base, refs.commit, "--") or "")
            changes = {path: changes[path] for path in paths if path in changes} or changes
        elif not committed:
            changes = {} if paths else _uncommitted(refs, [])
    names = _spread([path for path in changes if changes[path] and _is_recordable(path)], _FILES)
    files = [{"path": path, "lines": _spread(changes[path], _LINES)} for path in names]
    work: dict[str, Any] = {"base": base, "committed": committed, "files": files}
    if not refs.branch:
        work["checkout"] = refs.id
    elif cut := refs.since_cut(refs.branch)[0]:
        work["cut"] = cut.seconds
    return {**refs.position(), "work": work}


def changed_files(root: Path, local: Path) -> list[str]:
    """The uncommitted files, then those of this branch's newest commits. Paths are from `root`."""
    refs = Refs.of(root)
    if refs is None:
        return []
    status = refs.ask("status", "--porcelain", "--no-renames", "-uall", "--ignore-submodules", "-z")
    paths = [line[3:] for line in (status or "").split("\0")]
    others = _others(refs) if refs.commit and refs.branch not in refs.trunks else []
    if others and refs.commit not in others:
        file, asked = local / caches.FOLDER / "changed", " ".join([refs.commit, *others])
        if (logged := caches.load(file).get(asked)) is None:
            names = ("--format=", "--name-only", "--no-renames", "--no-relative", "-z", f"-{_COMMITS}")
            logged = (refs.ask("log", *names, refs.commit, "--not", *others, "--") or "").split("\0")[:_MOST_CHANGED]
            caches.save(file, {asked: logged})
        paths += logged
    folder = "".join(f"{name}/" for name in root.relative_to(refs.top).parts)
    return [path.removeprefix(folder) for path in paths if path and path.startswith(folder) and not OURS.search(path)]


def changed_lines(patch: str) -> dict[str, list[int]]:
    """For each file in a patch, checksums of the lines that it gained. Failing those, of what it lost, or its blob."""
    found = {}
    for path, diff in diffs_in(patch):
        head, _, hunks = diff.partition("\n@@")
        lines = hunks.split("\n")
        added, removed = (_checksums([line for line in lines if line[:1] == sign]) for sign in "+-")
        found[path] = added or removed or _checksums(re.findall(r"\nindex \w+(\.+\w+)", head))
    return found


def diffs_in(patch: str) -> Iterator[tuple[str, str]]:
    """Yield each file's path and its part of a patch that was made with `PATCH`."""
    for diff in f"\n{patch}".split("\ndiff --git ")[1:]:
        names = diff.partition("\n")[0]
        if names.startswith("a/"):  # else git has quoted it, for a control character or a quote
            yield names[2 : len(names) // 2], diff


def _others(refs: Refs) -> list[str]:
    """Commits that this branch may have, but did not make."""
    cut, moves = refs.since_cut(refs.branch)
    found = [tip for name in sorted(refs.trunks) for tip in refs.tips(name)] + ([cut.commit] if cut else [])
    for move in moves:
        borrowed = _BORROWED.match(move.why)
        source = (borrowed[1] or "").rpartition(" ")[2] if borrowed else ""
        if borrowed and not f"/{source}".endswith(f"/{refs.branch}"):
            found.append(borrowed[2] or move.commit)
    return list(dict.fromkeys(found))[:50]


def _uncommitted(refs: Refs, paths: list[str]) -> dict[str, list[int]]:
    # Unlike `git diff`, this never writes to the index.
    changes = changed_lines(refs.ask("diff-index", *PATCH, refs.commit, "--", *paths) or "")
    new = (refs.ask("ls-files", "-z", "--others", "--exclude-standard", "--", *paths) or "").split("\0")
    for path in _spread([path for path in new if _is_recordable(path)], _FILES):
        file = Path(refs.top, path)
        with suppress(OSError):
            if file.is_file() and not file.is_symlink():
                with file.open("rb") as opened:
                    start = opened.read(_NEW_FILE_BYTES)
                lines = start.decode(errors="replace").split("\n")[: -1 if len(start) == _NEW_FILE_BYTES else None]
                changes[path] = [] if b"\0" in start else _checksums([f"+{line}" for line in lines])
    return changes


def _is_recordable(path: str) -> bool:
    """Whether an event may name this file. The caller did not choose it, so it must never get a write refused."""
    return bool(path.strip()) and path.isprintable() and not OURS.search(path) and not find_credential(path)


def _checksums(lines: list[str]) -> list[int]:
    # 20 bits tell one file's lines apart, and are too few to confirm a guess at a secret.
    return list(dict.fromkeys(crc32((line[0] + text).encode()) >> 12 for line in lines if (text := line[1:].strip())))


def _spread(items: list[Any], most: int) -> list[Any]:
    return items[:: -(-len(items) // most) or 1]
