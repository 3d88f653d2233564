"""Who said what and when: the log, blame, the difference between two moments, and replay."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from os.path import isdir, isfile  # unlike pathlib's, these never raise
from pathlib import Path
from typing import Any

from handoff_ledger.actions.reading import ReadingActions, find_document, no_such_document
from handoff_ledger.checkouts import checkout_holding
from handoff_ledger.core import StrPath
from handoff_ledger.names import fold_name
from handoff_ledger.results import Id, Json, Shown
from handoff_ledger.roster import unknown_name
from handoff_ledger.when import When, looks_like_id, parse_time
from ledger.disk import replace_file
from ledger.errors import NotFound, Refused
from ledger.format.events import OPERATOR, Event
from ledger.store.event_filter import EventFilter
from projections import catalog as kinds
from projections import history
from projections.documents import catalog
from projections.reports.entries import log_entry
from projections.rules import entries
from projections.state.state import DOCUMENTS, State
from projections.text import minute, plural
from projections.views import wording

_LINES = re.compile(r"(.+?):L?([0-9]{1,9})(?:-L?([0-9]{1,9})|:[0-9]+)?")
"""A compiler's PATH:LINE:COLUMN is taken too."""
_TYPE_OF_COMMAND = {
    "confirm": "confirmation",
    "retract": "retraction",
    "contradict": "contradiction",
    "resolve": "resolution",
    "decide": "decision",
    "complete": "completion",
    "handoff": "seam",
}


class HistoryActions(ReadingActions):
    def log(
        self,
        *,
        by: str | None = None,
        type: str | None = None,
        since: When | Id | None = None,
        until: When | Id | None = None,
        limit: int | None = None,
        at: When | Id | None = None,
        brief: bool = False,
    ) -> list[Json]:
        """Events, newest first. `by` finds what a name signed, and what imports attribute to it.

        A time in `since` or `until` is compared with when a thing was said, which for an import is its original date.
        `brief` leaves out reads, and all but each session's newest capture, unless `type` asks for them.
        """
        if limit is not None and limit < 0:
            raise Refused("The number of events cannot be negative.", "handoff log -n 20")
        with self._reading(at) as view:
            state = view.state
            wanted = self._filter(state, by, type, since, until)
            events = (event for event in wanted.candidates(state.store) if not view.is_past or state.holds(event))
            listed = (log_entry(state, event) for event in (_brief(events) if brief and type is None else events))
            matching = (entry for entry in listed if _passes(entry, wanted))
            return list(islice(matching, limit and min(limit, state.position)))

    def digest(
        self, since: When | Id, *, at: When | Id | None = None, findings: Sequence[Mapping[str, Any]] | None = None
    ) -> Shown:
        """What happened from a time or an event on: `groups`, by agent and branch, and all of `audit` as `open`.

        Each group has what was `done`, `decided` and `disputed`. It may quote captured prompts.
        `findings` stands in for `audit`, for a caller that has added to it.
        """
        from handoff_ledger.urgency import by_urgency
        from projections.reports.digest import MOST_EVENTS, digest, tell

        findings = self.audit(at=at, private=True) if findings is None else findings
        with self._reading(at) as view:
            state = view.state
            wanted = self._filter(state, None, None, since, None)
            point = self._event_or_time(state, since, start_of_day=True)
            start = point.time if isinstance(point, Event) else point
            if start > view.now:
                raise Refused(f"{minute(start)} UTC is still to come.", "handoff status --since yesterday")
            recent = (one for one in wanted.candidates(state.store) if isinstance(point, Event) or one.time >= start)
            events = list(islice((one for one in recent if not view.is_past or state.holds(one)), MOST_EVENTS + 1))
            told = digest(state, events[:MOST_EVENTS][::-1], start, view.now, self._private(state), findings)
            told |= {"reader": self.agent, "cut": events[-2].time if events[MOST_EVENTS:] else None}
            newest_first = sorted(told["open"], key=lambda found: not found["new"])
            return Shown(tell(told, by_urgency(newest_first, self.agent or OPERATOR)), told)

    def name_warnings(self, by: str | None) -> list[str]:
        """A warning if nobody has this name, to explain why `log` or `search` found nothing by it."""
        if by is None:
            return []
        with self._reading() as view:
            warning = unknown_name(view.state, fold_name(by, also="machine"), self.agent)
        return [warning] if warning else []

    def blame(self, document: str = "handshake", *, at: When | Id | None = None) -> list[Json]:
        """Each line of a document, with the `author`, `time` and `event` behind it. Fixed text has none.

        A source file's lines have the `actor` and `session` that wrote them and what it was `asked`, or else `why` that
        is unknown. Add :LINE or :FROM-TO for some of them. One line also has the `goal`, `told` and `decided`.
        """
        ranged = None if isfile(self.folder / document) else _LINES.fullmatch(document)
        name = ranged[1] if ranged else document
        with self._reading(at) as view:
            state, file = view.state, self._source_file(view.state, name)
            if file is None:
                lines = self._blame_document(state, name)
                if ranged:
                    return [line | {"actor": line["signer"], "session": None} for line in _pick(lines, ranged)]
                return lines
            if view.is_past:
                raise Refused(f"{name} is a source file, which the ledger has no past versions of.", "leave --at out")
            from handoff_ledger.capture.blame import Authors

            authors = Authors(state, self._private(state), *file)
            lines = _pick(authors.lines(), ranged) if ranged else authors.lines()
            return [lines[0] | authors.background(lines[0]["line"], view.now)] if ranged and not lines[1:] else lines

    def _source_file(self, state: State, name: str) -> tuple[Path, str] | None:
        """Return the root of the worktree that holds a file, and its path there. None if it names a document."""
        file = self.folder / (name if isfile(self.folder / name) else name.replace("\\", "/"))
        if not isfile(file):
            return None
        file = file.resolve()
        checkout = checkout_holding(str(file), str(self.layout.database))
        path = file.relative_to(checkout.root).as_posix() if checkout else None
        if file.suffix.lower() in ("", ".md") and (found := find_document(state, name)):
            own = self.layout.relative(found.folder, found.filename)
            if path is None or name == found.name or path.lower() == own.lower():
                return None
        if checkout is None or path is None:
            raise Refused(f"{name} is outside this project.", "run this in the project that holds it, or add -C DIR")
        return Path(checkout.root), path

    def _blame_document(self, state: State, name: str) -> list[Json]:
        found = find_document(state, name)
        if found is None and looks_like_id(name):
            event = state.event(self._resolve(state, name))
            found = find_document(state, f"{event.type}/{event.id}")
        if found is None and (re.search(r"\.\w+$", name) or isdir(self.folder / name)):
            raise NotFound(
                f'There is no file or document "{name[:200]}".',
                "give its path from this folder, as in: src/cache.py:40",
            )
        if found is None:
            raise no_such_document(name)
        return [{"line": n, "text": text, **_origin(state, source)} for n, (text, source) in enumerate(found.lines, 1)]

    def diff(self, before: When | Id, after: When | Id | None = None, *, at: When | Id | None = None) -> list[Json]:
        """Each document that differs between two moments: its `path` and a unified `diff`. `after` defaults to now."""
        from projections.documents.comparison import unified

        with self._reading() as present:
            ends = (before, at if after is None else after)
            states = [self._view(present.state, when, may_be_empty=True).state for when in ends]
            common = min(history.split(present.state, state.heads())[0] for state in states)
            changes = []
            changed = history.documents_changed_after(present.state, common)
            for name in sorted(changed, key=lambda name: (name != "handshake", name)):
                if DOCUMENTS.get(states[0], name) == DOCUMENTS.get(states[1], name):
                    continue
                versions = [catalog.render(state, name) if catalog.exists(state, name) else None for state in states]
                path = next(self.layout.relative(version.folder, version.filename) for version in versions if version)
                old, new = ([text for text, _ in version.lines] if version else [] for version in versions)
                if old != new:
                    changes.append({"path": path, "diff": unified(old, new, path)})
            return changes

    def replay(self, out: StrPath, *, at: When | Id | None = None) -> list[Path]:
        """Write every document as it stood into a new or empty folder, laid out as in the workspace."""
        from handoff_ledger.redaction.outputs import Output, remember

        folder = self.folder / out
        with self._reading(at, preview=False) as view:
            if folder.exists() and not (folder.is_dir() and next(folder.iterdir(), None) is None):
                raise Refused(
                    f"{folder} is not an empty folder, and replay overwrites nothing.", "give --out a new folder"
                )
            written, heads = list(self._write_documents(view.state, folder)), view.state.heads()
            named = zip(written, catalog.with_files(view.state), strict=True)
            remember(self.layout, [Output.of(file, file.read_bytes(), name, heads) for file, name in named])
            return written

    def _write_documents(self, state: State, folder: Path) -> Iterator[Path]:
        for name in catalog.with_files(state):
            document = catalog.render(state, name)
            path = folder / self.layout.relative(document.folder, document.filename)
            replace_file(path, document.data)
            yield path

    def _filter(
        self, state: State, by: str | None, kind: str | None, since: When | Id | None, until: When | Id | None
    ) -> EventFilter:
        def bound(when: When | Id | None, *, is_start: bool) -> int | str | None:
            point = None if when is None else self._event_or_time(state, when, start_of_day=is_start)
            return point.clock if isinstance(point, Event) else point

        return EventFilter(
            last_clock=state.event(state.last_id or "").clock,
            name=None if by is None else fold_name(by, also="machine"),
            type=None if kind is None else _known_type(state, kind),
            since=bound(since, is_start=True),
            until=bound(until, is_start=False),
        )


def _pick(lines: list[Json], ranged: re.Match[str]) -> list[Json]:
    first, last = int(ranged[2]), int(ranged[3] or ranged[2])
    if not 1 <= first <= last <= len(lines):
        path, asked = ranged[1], ranged[0].removeprefix(f"{ranged[1]}:")
        message = f"{path} has {plural(len(lines), 'line')}, so it has no line {asked}."
        raise Refused(message, "give PATH, PATH:LINE or PATH:FROM-TO, counting from 1")
    return lines[first - 1 : last]


def _brief(events: Iterator[Event]) -> Iterator[Event]:
    captured = set()
    for event in events:
        if event.type == "capture":
            if (session := str(event.refs.get("session"))) not in captured:
                captured.add(session)
                yield event
        elif event.type != "read":
            yield event


def _passes(entry: Json, wanted: EventFilter) -> bool:
    """Check a log entry's name and date. A date with no time matches any span that touches its day."""
    if wanted.name not in (None, entry["actor"], entry["author"]):
        return False
    since, until = (bound if isinstance(bound, str) else None for bound in (wanted.since, wanted.until))
    first = last = entry["time"]
    if entry["date"] and entry["date"] != entry["time"] and (since or until):
        with suppress(Refused):
            now = datetime.fromisoformat(entry["time"])
            first, last = (parse_time(entry["date"], now, start_of_day=is_start) for is_start in (True, False))
    return bool((since is None or last >= since) and (until is None or first <= until))


def _known_type(state: State, given: str) -> str:
    name = _TYPE_OF_COMMAND.get(given.lower(), given.lower())
    if name not in kinds.TYPES and not (name.isascii() and state.store.has_type(name)):
        raise Refused(f'There is no event type "{given[:40]}".', f"use one of: {', '.join(kinds.TYPES)}")
    return name


def _origin(state: State, event_id: str | None) -> Json:
    if event_id is None:
        return dict.fromkeys(("author", "signer", "time", "date", "event"))
    event = state.event(event_id)
    return {
        "author": wording.who_said(event),
        "signer": event.actor,
        "time": event.time,
        "date": entries.date_of(event),
        "event": event_id,
    }
