"""Finds the copies of erased text that a redaction cannot change, or must not. It changes nothing."""

import binascii
import os
import re
from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from pathlib import Path

from handoff_ledger.checkouts import checkout_top
from handoff_ledger.layout import Layout
from handoff_ledger.redaction import outputs, scrubbing
from handoff_ledger.redaction.redact import Plan
from handoff_ledger.redaction.text_match import TextMatcher
from handoff_ledger.sharing import remotes
from ledger.disk import read_limited
from ledger.errors import HandoffError, TooLarge, Unavailable
from ledger.git import Git, ObjectReader
from ledger.store.database import Store
from projections.documents.footer import normalise, read_footer

_UNTRACEABLE = (
    "copies that nothing recorded: agents' transcripts, your shell's history, and any export, replay or proof "
    "that was moved or sent, or that an older release wrote outside the project"
)
_LIKELY_SUFFIXES = (".html", ".htm", ".md", ".json", ".yaml", ".txt", ".proof", ".tlog-proof")
_NOT_SEARCHED = {".git", ".handoff", ".venv", "venv", "node_modules", "site-packages", "target"}
_MOST_FILE_BYTES = 32 << 20
_MOST_GIT_BYTES = 20 << 20
_PROOF = re.compile(rb"\W*c2sp\.org/tlog-proof@v1\s+extra (\S+)")
_FILES_LISTED = 20


def find(plan: Plan, store: Store, erasing: Collection[Path] = ()) -> list[str]:
    """Describe each copy that remains, in a line. A dry run gives the files that it would be `erasing` from."""
    layout, matcher = plan.layout, plan.matcher
    files = list(_files(plan, store))
    left = [file for file in files if file not in erasing]
    more = len(left) - _FILES_LISTED
    headers = (event for event in store.in_order() if matcher.in_text(f"{event.actor} {event.session}"))
    return [
        *(f"{scrubbing.shown(layout, file)}, which you must edit or delete yourself" for file in left[:_FILES_LISTED]),
        *([f"{more:,} more files: run this again when those are gone"] if more > 0 else []),
        *_other_databases(plan, store),
        *_in_git(layout, matcher, [*files, *plan.imported_files()]),
        *_elsewhere(layout, store),
        *[f"the signed name or session of event {event.id[:8]} and others like it" for event in headers][:1],
        _UNTRACEABLE,
    ]


def _files(plan: Plan, store: Store) -> Iterator[Path]:
    """The files that hold the text, among those that the ledger read or wrote, and any that look like its own."""
    layout, ledger = plan.layout, store.ledger_id()
    known = dict.fromkeys(
        [
            *plan.imported_files(),
            *(file for tree in scrubbing.worktrees(layout) for file in tree.document_files()),
            *(output.file for output in outputs.remembered(layout)),
            *scrubbing.files_under(layout.backups),
        ]
    )
    others = (file for tree in layout.worktrees() for file in _likely_files(tree.root))
    for file in dict.fromkeys([*known, *others]):
        with suppress(OSError, TooLarge, binascii.Error):
            data = read_limited(file, _MOST_FILE_BYTES) if file.is_file() else b""
            if outputs.EXPORT_MARK in data[:500]:
                is_found = outputs.export_holds(data, plan.events, plan.matcher)
            elif proof := _PROOF.match(data.replace(b"\0", b"")):  # PowerShell's > writes UTF-16
                # The body is JSON inside JSON, so its backslashes are doubled.
                is_found = plan.matcher.in_bytes(binascii.a2b_base64(proof[1]).replace(b"\\\\", b"\\"))
            else:
                is_ours = file in known or ((footer := read_footer(normalise(data))) and ledger[:16] == footer.ledger)
                is_found = bool(data and is_ours) and (plan.matcher.in_text(file.name) or plan.matcher.in_bytes(data))
            if is_found:
                yield file


def _likely_files(root: Path) -> Iterator[Path]:
    """Files that may be an export, a proof or a replayed document. The user's home folder is too large to walk."""
    for above, folders, names in os.walk(root):
        folders[:] = [] if Path.home().resolve().is_relative_to(root) else sorted(set(folders) - _NOT_SEARCHED)
        yield from (Path(above, name) for name in sorted(names) if name.lower().endswith(_LIKELY_SUFFIXES))


def _other_databases(plan: Plan, store: Store) -> Iterator[str]:
    layout, home = plan.layout, plan.home
    since = min(event.clock for event in (plan.named, *(event for event, _ in plan.events.values())))
    in_use = {Path(place.path) for place in home.places(store.ledger_id())} - {layout.database}
    for copy in sorted(set(scrubbing.recorded_copies(layout, store, since))):
        database = scrubbing.database_in(copy)
        if database not in in_use and not scrubbing.is_within_reach(database, layout, store):
            if database.exists():
                yield f"the backup at {copy}"
            elif not copy.is_relative_to(layout.root):
                yield f"the backup at {copy}, which is not there now"
    yield from (f"the copy of this ledger at {other}" for other in sorted(in_use) if other.exists())
    # `setup --undo` leaves a ledger here, and a later `setup` imports the same files into a new one.
    for ledger in sorted({undone.parent for undone in (home.folder / "ledgers").glob("*/undone-*")}):
        if ledger.name == store.ledger_id():
            continue
        texts = scrubbing.files_under(home.captured_folder(ledger.name))
        if scrubbing.holders(home.spare(ledger.name), plan.matcher) or any(
            scrubbing.holds(file, plan.matcher) for file in texts
        ):
            yield f"the ledger that `handoff setup --undo` set aside in {ledger}"


def _in_git(layout: Layout, matcher: TextMatcher, files: list[Path]) -> Iterator[str]:
    """Look for the text in git's versions of the documents, of a committed remote and of `files`."""
    if not matcher.texts or not checkout_top(layout.root):
        return
    inside = {file.relative_to(layout.root).as_posix() for file in files if file.is_relative_to(layout.root)}
    folders = [layout.config.fallback, *(url for _, url in remotes.configured(layout))]
    committed = [url for url in folders if url and _is_inside(layout, url)]
    paths = ["HANDSHAKE.md", *layout.document_folders, *committed, *sorted(inside)[:100]]
    try:
        git = Git(layout.root)
        staged = [Git(tree.root).run("ls-files", "--stage", "--", *paths).stdout for tree in layout.worktrees()]
        options = ("--all", "--reflog", "--full-history", "-m", "--root", "--raw", "--no-abbrev", "--no-color")
        log = git.run("log", *options, "--format=commit %H %S", "--", *paths).stdout
        with closing(ObjectReader(git)) as objects:
            room, verdicts = _MOST_GIT_BYTES, dict[bytes, bool]()

            def holds(blob: bytes) -> bool:
                nonlocal room
                if blob not in verdicts:
                    if room < 0:
                        raise Unavailable("There is too much to read.")
                    data = objects.read(blob.decode(), _MOST_GIT_BYTES) or b""
                    room, verdicts[blob] = room - len(data), matcher.in_bytes(data)
                return verdicts[blob]

            if any(map(holds, re.findall(rb"^\d+ (\w+)", b"".join(staged), re.MULTILINE))):
                yield "git's index, until you stage the changed files"
            for commit in re.split(rb"(?m)^commit ", log)[1:]:
                if any(map(holds, re.findall(rb"^:\d+ \d+ \w+ (\w+)", commit, re.MULTILINE))):
                    name, _, ref = os.fsdecode(commit.partition(b"\n")[0]).partition(" ")
                    place = f" of {ref.split('/', 2)[-1]}" if ref.startswith("refs/") else ""
                    yield f"git history, as in commit {name[:8]}{place}, and wherever that was pushed"
                    return
    except Unavailable:
        yield "git history, if a generated file was committed: it could not all be searched"


def _is_inside(layout: Layout, url: str) -> bool:
    with suppress(HandoffError):
        return remotes.follows_branches(layout, url) and (layout.root / url).resolve().is_relative_to(layout.root)
    return False


def _elsewhere(layout: Layout, store: Store) -> Iterator[str]:
    for name, _ in remotes.configured(layout):
        yield f"the remote {name} until the next sync, and after that any old data that its server keeps"
    for folder in remotes.fallback_to_read(layout):
        yield f"{folder.name}, until the next sync"
    if layout.config.has_remotes or store.value("SELECT count(DISTINCT chain) FROM checkpoints") > 1:
        yield "other machines' copies of the ledger, until they sync"
        if store.value("SELECT count(DISTINCT chain) FROM events WHERE type = 'capture'") > 1:
            yield "the private text of other machines' captures, unless they are listed above: run this there too"
