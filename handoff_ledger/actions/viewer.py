"""What the viewer shows. A moment is a position in replay order, from 1. Nothing here writes, or records a read."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from hashlib import sha256
from typing import Any

from handoff_ledger.actions.reading import ReadingActions, find_document, no_such_document
from handoff_ledger.core import View
from handoff_ledger.names import fold_name
from handoff_ledger.results import Id, Json
from handoff_ledger.when import When, parse_time
from ledger.errors import Broken, HandoffError, NotFound, Refused
from ledger.format.events import Event
from projections import catalog as kinds
from projections import history as moments
from projections.documents import catalog
from projections.documents.footer import FIRST_RENDERER, RENDERER, normalise, read_footer
from projections.ranking.words import STOP_WORDS
from projections.reports import relations, timeline
from projections.reports.entries import describe, standing
from projections.reports.observed import WITHHELD, headline, headlines, story
from projections.reports.present import present as present_work
from projections.reports.present import undone_overwrite
from projections.reports.said import Flags
from projections.reports.tasks import overview
from projections.rules import entries, project, session_records
from projections.rules.captures import OBSERVED
from projections.rules.entry_records import CLAIMS
from projections.state.state import DOCUMENTS, State
from projections.views import wording
from projections.views.sessions import Stream

MOST_EXPORTED = 2000
_MOST_COMPARISONS = 10_000
"""An export holds about this many between near versions of the handshake, and as many of the other documents."""
_LISTED = 50
_RESCUED_LINES = 3000
_END_OF_TIME = "9999"


class ViewerActions(ReadingActions):
    def view_overview(self) -> Json:
        """The project's `name`, its `first` and `last` positions, and the `agents` and `types` to filter by."""
        with self._reading(preview=False) as view:
            return _overview(view.state)

    def view_present(self) -> Json:
        """The tasks, handoffs and sessions that agents are `working` on, and the latest `handoffs`."""
        with self._reading(preview=False) as view:
            return present_work(view.state, view.now)

    def view_overwrite(self) -> Json | None:
        """The newest overwrite of a generated file that was undone in the last week, and the `count` of them."""
        with self._reading(preview=False) as view:
            return undone_overwrite(view.state, view.now)

    def view_pinned(self) -> list[str]:
        """The paths of the files that current claims pin."""
        with self._reading(preview=False) as view:
            claims = (CLAIMS.of(view.state, key) for key in view.state.newest("pinned"))
            return sorted({pin.text("path") for claim in claims for pin in wording.pins(view.state, claim)})

    def view_timeline(
        self,
        around: int | None = None,
        *,
        by: str | None = None,
        type: str | None = None,
        since: When | None = None,
        until: When | None = None,
    ) -> Json:
        """A page of `events` near a position, the one `at` it, and the positions of the `earlier` and `later` pages."""
        name = None if by is None else fold_name(by, also="machine")
        times = (
            "" if since is None else parse_time(since, self.clock(), start_of_day=True),
            _END_OF_TIME if until is None else parse_time(until, self.clock()),
        )
        with self._reading(preview=False) as view:
            state = view.state
            around = _moment(state, around).position
            first, last = timeline.positions_between(state, *times)
            page = timeline.window(state, around, by=name, kind=type, first=first, last=last, times=times)
            return {**page, "at": timeline.card(state, around)}

    def view_document(self, name: str = "handshake", position: int | None = None) -> Json:
        """A document's `path` and `lines` at a position, each line as [text, author, event]. Before it began, none."""
        with self._reading(preview=False) as view:
            if not (name.isascii() and catalog.exists(view.state, name)):
                raise no_such_document(name)
            return self._document(_moment(view.state, position), name)

    def view_moment(self, position: int | None = None, *, time: When | None = None) -> Json:
        """The `position`, `id` and `time` of an event, or of the last one up to a time. Before all, `is_early`."""
        until = None if time is None else parse_time(time, self.clock())
        with self._reading(preview=False) as view:
            if until:
                position = timeline.positions_between(view.state, until, until)[1]
            card = timeline.card(view.state, _moment(view.state, position).position)
            return {name: card[name] for name in ("position", "id", "time")} | {"is_early": position == 0}

    def view_comparison(self, name: str = "handshake", start: int | None = None, end: int | None = None) -> Json:
        """A document's lines `before` and `after`, at two positions, and the `changes` that `diff` finds in them."""
        old, new = self.view_document(name, start), self.view_document(name, end)
        changes = _changes(old["lines"], new["lines"])
        return {"path": new["path"] or old["path"], "before": old["lines"], "after": new["lines"], "changes": changes}

    def view_documents(self, skip: int = 0, *, kind: str | None = None) -> Json:
        """A page of the documents, or those of a `kind` such as "seam", newest first, and whether there are `more`."""
        with self._reading(preview=False) as view:
            newest = view.state.newest("documents", None if kind else skip + _LISTED + 1)
            names = ["handshake", *(name for name in newest if name != "handshake")]
            names = [name for name in names if kind in (None, name.partition("/")[0])][skip:]
            return {"items": [self._listed(view.state, name) for name in names[:_LISTED]], "more": len(names) > _LISTED}

    def view_story(self, event: Id) -> Json:
        """An event with its evidence, checks, dependents, readers and signed note, and any overwrite it rescued."""
        with self._reading(preview=False) as view:
            return self._story(view, self._resolve(view.state, event), self._judge(view.state, last=None))

    def view_ids(self, words: Sequence[str]) -> list[str]:
        """Those of some words that are the start of exactly one event's id."""
        with self._reading(preview=False) as view:
            return [word for word in words if word.isascii() and len(view.state.store.matching(word, 2)) == 1]

    def view_sessions(self, skip: int = 0, *, by: str | None = None) -> Json:
        """A page of the sessions, or those `by` one agent, newest first, each with its `parent` and those it `merged`.

        `observed` is the same page of the captured sessions.
        """
        with self._reading(preview=False) as view:
            end, prefix = skip + _LISTED + 1, f"{by}/" if by else ""
            keys = [key for key in view.state.newest("sessions", None if by else end) if key.startswith(prefix)][skip:]
            observed = headlines(view.state, self._private(view.state), end, prefix)[skip:]
            items = [_session(view.state, key) for key in keys[:_LISTED]]
            return {"items": items, "observed": observed[:_LISTED], "more": bool(keys[_LISTED:] or observed[_LISTED:])}

    def view_session(self, key: str) -> Json:
        """A session's story, with the text that was captured on this machine."""
        with self._reading(preview=False) as view:
            state = view.state
            if not (key.isascii() and (state.has(OBSERVED, key) or state.has("sessions", key))):
                raise NotFound(f'There is no session "{key[:80]}".', "handoff session list --observed")
            return story(state, key, self._private(state), view.now)

    def view_stamp(self, *, files: bool = False, pinned: Sequence[str] = ()) -> str:
        """A value that changes with the database, the `pinned` paths and, with `files`, the generated files."""
        paths = [str(self.layout.database), f"{self.layout.database}-wal"]
        paths += [str(file) for name in pinned if (file := self.root / name).is_relative_to(self.root)]
        if files:
            paths.append(str(self.root / "HANDSHAKE.md"))
            for role in ("sections", "handoffs", "tasks"):
                with suppress(OSError), os.scandir(self.root / self.layout.folders[role]) as found:
                    paths += sorted(entry.path for entry in found if entry.is_file())
        digest = sha256()
        for path in paths:
            with suppress(OSError, ValueError):
                # A reader leaves an empty WAL behind, which is no change.
                if (status := os.stat(path)).st_size or not path.endswith("-wal"):
                    # ctime shows an edit that kept the mtime, except on Windows, where it is the time of creation.
                    changed = status.st_mtime_ns, 0 if path.endswith("-wal") else status.st_ctime_ns
                    digest.update(os.fsencode(f"{path} {status.st_ino} {status.st_size} {changed}\n"))
        return digest.hexdigest()[:16]

    def view_excerpt(self, *, since: When | Id | None = None, until: When | Id | None = None) -> Json:
        """All that the viewer can show of a range of events. A part that is damaged is given as its `error`.

        It is made to be sent on, so it has the facts of captured sessions and none of their text.
        """
        with self._reading(preview=False) as present:
            first, last = self._range(present.state, since, until)
            state = _moment(present.state, last)
            is_past = last < present.state.position
            view = View(state, state.latest, is_past=True) if is_past else present
            cards = [timeline.card(state, position) for position in range(first, last + 1)]
            lines: dict[tuple[Any, ...], int] = {}
            changed = timeline.document_changes(state, first)
            documents = {name: self._versions(state, name, positions, lines) for name, positions in changed.items()}
            handshake, *others = documents.values()
            for group in filter(None, ([handshake], others)):
                _add_comparisons(group, [line[0] for line in lines])
            cited = dict.fromkeys([*(card["id"] for card in cards), *(line[2] for line in lines if line[2])])
            start = cards[0]["time"]
            sessions = state.newest("sessions", MOST_EXPORTED)
            sessions = [key for key in sessions if session_records.last_wrote(state, key) >= start]
            observed = dict.fromkeys(card["observed"] for card in reversed(cards) if card.get("observed"))
            at = state.last_id if is_past else None
            judge = self._judge(state, last=None, private=False)
            stories = {event_id: _or_error(self._story, view, event_id, judge) for event_id in cited}
            for file in (told["file"] for told in stories.values() if told.get("file")):
                file["lines"] = file["lines"] and [lines.setdefault(line, len(lines)) for line in file["lines"]]
            return {
                "overview": {**_overview(state), "first": first, "began": start, "total": present.state.position},
                "events": cards,
                "lines": list(lines),
                "documents": documents,
                "stop_words": sorted(STOP_WORDS),
                "stories": stories,
                "sessions": [_or_error(_session, state, key) for key in sessions],
                "observed": [_or_error(headline, state, key, WITHHELD) for key in observed],
                "session_stories": {key: _or_error(story, state, key, WITHHELD, view.now) for key in observed},
                "audit": _or_error(lambda: self.audit(at=at)),
                "present": _or_error(present_work, state, view.now),
                "tasks": _or_error(lambda: overview(state, view.now, include_earlier=False)[1]),
            }

    def _range(self, state: State, since: When | Id | None, until: When | Id | None) -> tuple[int, int]:

        def position(when: When | Id, *, is_start: bool) -> int:
            point = self._event_or_time(state, when, start_of_day=is_start)
            if isinstance(point, Event):
                return moments.position_of(state, point.id)
            return timeline.positions_between(state, point, point)[0 if is_start else 1]

        first = 1 if since is None else position(since, is_start=True)
        last = state.position if until is None else position(until, is_start=False)
        if last < first:
            span = f"from {state.store.first_event().time} to {state.latest}"
            raise NotFound(f"No event is in that range. The ledger runs {span}.", "widen --since and --until")
        if last - first >= MOST_EXPORTED:
            fitting = timeline.card(state, last - MOST_EXPORTED // 2 + 1)["short_id"]
            raise Refused(
                f"{last - first + 1:,} events are too many for one useful page, which holds {MOST_EXPORTED:,}.",
                f"give a range with --since and --until; for its last {MOST_EXPORTED // 2:,} events: --since {fitting}",
            )
        return first, last

    def _document(self, state: State, name: str, renderer: int = RENDERER) -> Json:
        if not catalog.exists(state, name):
            return {"path": None, "lines": []}
        document = catalog.render(state, name, renderer)
        lines = [(text, source and wording.who_said(state.event(source)), source) for text, source in document.lines]
        return {"path": self.layout.relative(document.folder, document.filename), "lines": lines}

    def _listed(self, state: State, name: str) -> Json:
        path = _or_error(self._document, state, name).get("path") or name
        return {"name": name, "path": path, "changed": DOCUMENTS.of(state, name)["time"]}

    def _versions(self, state: State, name: str, positions: list[int], lines: dict[tuple[Any, ...], int]) -> Json:
        """List a document's versions. They share most lines, so each holds only numbers into `lines`."""
        versions = []
        for position in positions:
            version = _or_error(self._document, _moment(state, position), name)
            numbers = [lines.setdefault(line, len(lines)) for line in version.get("lines", ())]
            versions.append({**version, "position": position, "lines": numbers})
        return {**self._listed(state, name), "versions": versions}

    def _story(self, view: View, event_id: str, judge: Flags | None) -> Json:
        state = view.state
        event, changed = state.event(event_id), self._pin_check(view)(event_id)
        told, card = describe(state, event, view.now, changed), timeline.card_of(state, event_id)

        def cards(ids: list[str]) -> list[Json]:
            return [timeline.card_of(state, other) for other in ids[:_LISTED]]

        document = relations.document_of(state, event)
        has_file = event.type == "import" or card.get("original")
        history = cards([other["id"] for other in told.get("history", ())])
        return card | {
            "flags": standing(state, event, view.now, in_effect=told["in_effect"], file_changed=changed)[1],
            # A capture's body is mostly checksums. Its session's story tells what it means.
            "body": {} if told["body"] and card.get("observed") else told["body"],
            "session": event.session,
            "evidence": _evidence(state, event_id),
            "checks": [verdict.as_json() for verdict in judge.about(event)] if judge else [],
            "about": cards([link["id"] for link in card["links"]]),
            "history": [other | {"evidence": _evidence(state, other["id"])} for other in history],
            "based_on": cards(told.get("based_on", [])),
            "dependents": cards(told.get("dependents", [])),
            "more_dependents": len(told.get("dependents", [])[_LISTED:]),
            "related": {name: cards(ids) for name, ids in relations.related(state, event).items()},
            "document": document and self._listed(state, document),
            "delivery": relations.delivery(state, event),
            "file": relations.stored_file(state, event) if has_file else None,
            "told": told.get("told", []),
            "note": event.note.decode(errors="replace"),
            "overwrite": self._overwrite(state, event_id, card["position"]) if card.get("rescue") else None,
        }

    def _overwrite(self, state: State, event_id: str, position: int) -> Json:
        """Compare what the ledger had in a file with what was `found` there, which is None once it is erased."""
        before, path = _moment(state, position - 1), state.body(event_id).text("path")
        document = find_document(before, path)
        data = next((state.store.attachment(each).data for each in state.event(event_id).attachments), None)
        lines = normalise(data or b"").decode(errors="replace").removesuffix("\n").split("\n")
        found = [(line[:2000], None, None) for line in lines[:_RESCUED_LINES] if not read_footer(line.encode())]
        # An edit of an earlier release's file did not remove the lines that only this release writes.
        footer = read_footer(normalise(data or b""))
        renderer = max(FIRST_RENDERER, min(footer.renderer, RENDERER)) if footer else RENDERER
        expected = self._document(before, document.name, renderer)["lines"] if document else []
        return {
            "path": path,
            "expected": expected,
            "changes": [] if data is None else _changes(expected, found),
            "found": None if data is None else found,
            "more_lines": len(lines[_RESCUED_LINES:]),
        }


def _moment(state: State, position: int | None) -> State:
    if position is None or position >= state.position:
        return state
    return State(state.store, state.caches, max(1, position), newest=False)


def _changes(old: Sequence[Sequence[Any]], new: Sequence[Sequence[Any]]) -> Sequence[object]:
    from projections.documents.comparison import changes

    return changes([line[0] for line in old], [line[0] for line in new])


def _add_comparisons(documents: list[Json], texts: list[str]) -> None:
    """Give each version its `changes` since earlier ones, by their numbers. Every pair would make an export huge."""
    from projections.documents.comparison import between_versions

    reach = max(1, _MOST_COMPARISONS // sum(len(document["versions"]) for document in documents))
    for versions in (document["versions"] for document in documents):
        compared = between_versions([[texts[number] for number in each["lines"]] for each in versions], reach)
        for version, changes in zip(versions, compared, strict=True):
            version["changes"] = changes


def _overview(state: State) -> Json:
    name = "Handoff Ledger"
    with suppress(Broken):  # the verdict reports the damage, and the other events can still be shown
        name = project.about(state, "name")[0]
    return {
        "ledger": project.ledger_id(state),
        "name": name,
        "first": 1,
        "last": state.position,
        "total": state.position,
        "began": timeline.card(state, 1)["time"],
        "latest": state.latest,
        "agents": sorted({"operator", "machine", *state.oldest("agents")}),
        "types": sorted(kinds.TYPES),
    }


def _evidence(state: State, event_id: str) -> list[Json]:
    body = state.body(event_id)
    found = [{"kind": "pinned", "text": wording.pin_label(pin)} for pin in body.parts("pins")]
    if (run := body.part("run")).fields:
        found.append({"kind": "captured", "text": wording.transcript(run)})
    return found + ([{"kind": "typed", "text": body.optional("evidence")}] if body.optional("evidence") else [])


def _session(state: State, key: str) -> Json:
    stream = Stream(state, key)
    ended, first = stream.record["ended"], state.event(stream.record["first"])
    return stream.facts("key", "actor", "started", "last", "parent", "first", "seam") | {
        "shown_state": stream.shown_state,
        "imported": "imported" in first.refs,
        "author": entries.author_of(first) if "imported" in first.refs else stream.record["actor"],
        "status": f"ended: {ended['reason'].replace('_', ' ')}" if ended and not stream.seam else stream.status,
        "goal": stream.goal.text,
        "merged": state.newest(f"merged-into/{key}", _LISTED),
    }


def _or_error(read: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return read(*arguments)
    except HandoffError as error:
        return {"error": error.message, "remedy": error.remedy}
