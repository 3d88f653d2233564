"""`show` and `audit`, for the present or for any past moment."""

import re
from contextlib import suppress
from pathlib import PurePath
from typing import TYPE_CHECKING

from handoff_ledger.actions.evidence import EvidenceActions
from handoff_ledger.core import View
from handoff_ledger.results import Id, Json, Recorded, Shown
from handoff_ledger.when import When, looks_like_id
from ledger.errors import HandoffError, NotFound, Refused
from ledger.format.events import OPERATOR, Event
from projections.documents import catalog
from projections.documents.catalog import Document
from projections.documents.entries import entry_lines
from projections.rules import handshake_layout, project, rollups, seams
from projections.rules.captures import OBSERVED, is_in_effect
from projections.state.state import State

if TYPE_CHECKING:
    from projections.reports.attention import Finding

_SHORTEST_COMMIT = 4
_SHORTEST_SESSION = 4


class ReadingActions(EvidenceActions):
    def show(self, what: Id = "handshake", *, at: When | Id | None = None) -> Shown:
        """A document by its name or path, a section of the handshake, or the story of an event or a session.

        The path of an imported file gives a `ShownFile`, whose `content` is its bytes. Then `at` may be a commit.
        """
        if isinstance(what, Recorded):
            with self._reading(at) as view:
                return self._show_event(view, self._resolve(view.state, what))
        if what != "handshake" and (file := self._show_imported(what, at)):
            return file
        with self._reading(at) as view:
            state = view.state
            if "/" in what and what.isascii() and state.has(OBSERVED, what):
                return self._show_session(view, what)
            if document := find_document(state, what):
                text, path = document.data.decode(), self.layout.relative(document.folder, document.filename)
                return Shown(text, {"name": document.name, "path": path, "text": text})
            if shelf := _find_shelf(state, what):
                return _show_shelf(view, shelf)
            if what.isascii() and what.lower().startswith("task-"):
                from projections.views.task_names import Asker, meaning

                chain = place.chain if (place := self._place(state)) else None
                if meant := meaning(state, what.lower(), Asker(self.agent, self.session, chain)):
                    shown = self._show_event(view, meant.task["id"])
                    return Shown(f"{meant.doubt}\n\n{shown.text}".lstrip(), shown.data)
            is_hex = re.fullmatch("[0-9a-fA-F]+", what.strip())
            # A session's id may be hexadecimal too. An event's comes first.
            if not (is_hex and state.store.matching(what.strip().lower())) and (key := _find_session(state, what)):
                return self._show_session(view, key)
            if is_hex:
                return self._show_event(view, self._resolve(state, what))
            raise no_such_document(what)

    def audit(self, *, at: When | Id | None = None, private: bool = False) -> "list[Finding]":
        """What needs attention, each with its `kind`, `id`, `message`, `who` must act, and their `command`.

        With `private`, a message may quote a captured command, which must stay on this machine.
        """
        from handoff_ledger.capture.checking import changed_transcripts
        from projections.reports import typed_in
        from projections.reports.attention import Look, needs_attention

        with self._reading(at) as view:
            judge = self._judge(view.state, private=private)
            findings = typed_in.findings(self._typed_in(view))
            findings += needs_attention(Look(view.state, view.now, self._pin_check(view), judge))
            if not view.is_past:
                findings += changed_transcripts(view.state, self._texts(view.state), self.layout)
                findings = self._local_findings(view.state) + findings
            return findings

    def _local_findings(self, state: State) -> "list[Finding]":
        """Take a quick look at this copy's database, anchor and newest files. `verify` is the full check."""
        from handoff_ledger import admission
        from handoff_ledger.files.compare import Survey
        from handoff_ledger.files.render_state import RenderState
        from handoff_ledger.files.typed_in import changed_documents
        from handoff_ledger.identity import dispute
        from projections.reports.attention import finding

        if found := dispute(self.layout, self.home, state.store, state.store.ledger_id()):
            return [finding("this-copy", None, OPERATOR, found.message, found.remedy)]
        problems = []
        if self._lacks_own_events(state):
            problems.append(("The database lacks events that this machine recorded.", "handoff verify", "repair"))
        else:
            render_state = RenderState(self.layout)
            survey = Survey(self.layout, state, render_state)
            names = [handshake_layout.HANDSHAKE, *changed_documents(self.layout, state.in_effect, render_state)]
            reports = survey.mark_tracked_edits(survey.examine(dict.fromkeys(names)))
            if paths := [report.path for report in reports if report.is_alarming]:
                files = f"{paths[0]} and {len(paths) - 1} more were" if paths[1:] else f"{paths[0]} was"
                problems.append((f"{files} changed outside the ledger.", "handoff verify", "render"))
        if project.previewed_writes(state):
            remedy = admission.remedy(self.layout, self.home, state)
            problems.append(("Writes made here are waiting to be admitted.", remedy, ""))
        return [
            finding("this-copy", None, OPERATOR, message, first + (then and f", then: handoff {then}"), remedy=first)
            for message, first, then in problems
        ]

    def _lacks_own_events(self, state: State) -> bool:
        from ledger.format.checkpoints import parse_checkpoint  # `show` and `log` do not need it

        if place := self._place(state):
            with suppress(HandoffError):
                anchor = parse_checkpoint(self.home.spare(place.ledger).checkpoint(place.chain) or b"")
                # A fresh snapshot, since a write may have moved the anchor on since this one was taken.
                with self._reading() as fresh:
                    is_short = fresh.state.store.chain_size(place.chain) < anchor.size
                return is_short and place.chain not in self.home.losses(place.ledger)
        return False

    def _show_imported(self, given: str, at: When | Id | None) -> Shown | None:
        if looks_like_id(given) or "\0" in given:
            return None
        with self._reading() as view:
            state = view.state
            if not state.oldest("imports", 1):
                return None
            from handoff_ledger.importers import imported_files

            known = imported_files.versions_by_path(state)
            paths = [
                path for path in (imported_files.stored_path(self.layout, self.folder / given), given) if path in known
            ]
            document = find_document(state, given)
            if not paths and not document:
                paths = [path for path in known if path.endswith(f"/{given}")]
            if not paths or (paths[0] != paths[-1] and given not in known):  # none, or several of that name
                return None
            versions = known[paths[0]]
            # If a generated file replaced it, the imported file is shown only for times before the ledger began.
            is_replaced = document and self.layout.relative(document.folder, document.filename) == paths[0]
            if at is None:
                last = next((version for version in reversed(versions) if not version["deleted"]), versions[-1])
                return None if is_replaced else imported_files.show_version(state, versions, last)
            version = self._version_at_commit(state, versions, paths[0], at)
            if version is None:
                if is_replaced and (isinstance(at, Recorded) or looks_like_id(at)):
                    return None
                point = self._event_or_time(state, at)
                if isinstance(point, Event):
                    own = point.refs.get("imported", {}).get("source", point.id)
                    version = next((one for one in versions if one["id"] == own), None)
                elif is_replaced and point >= state.store.first_event().time:
                    return None
                version = version or imported_files.at_time(versions, point.time if isinstance(point, Event) else point)
            return imported_files.show_version(state, versions, version)

    def _version_at_commit(self, state: State, versions: list[Json], path: str, at: When | Id) -> Json | None:
        """Return an imported file's version at a git commit, or None if `at` is an event or a time instead."""
        from handoff_ledger.importers import imported_files

        if not (isinstance(at, str) and looks_like_id(at) and len(prefix := at.strip().lower()) >= _SHORTEST_COMMIT):
            return None
        if (version := imported_files.at_commit(versions, prefix)) or state.store.matching(prefix):
            return version
        if version := imported_files.before_commit(versions, self.root, prefix):
            return version
        message = f"{prefix} is neither an event nor a commit that had {path}."
        raise NotFound(message, "give a date, or first run: handoff import --git-history")

    def _show_session(self, view: View, key: str) -> Shown:
        from projections.reports.observed import story, tell

        state = view.state
        told = story(state, key, self._private(state), view.now)
        text = tell(told)
        if catalog.exists(state, f"session/{key}"):
            document = catalog.render(state, f"session/{key}")
            told |= {"name": document.name, "path": self.layout.relative(document.folder, document.filename)}
        return Shown(text, told | {"text": text})

    def _show_event(self, view: View, event_id: str) -> Shown:
        from projections.reports import knowledge
        from projections.reports.entries import describe
        from projections.reports.story import tell

        state = view.state
        event = state.event(event_id)
        if not state.holds(event):
            raise NotFound(f"Event {event_id[:8]} had not happened by then.", f"handoff show {event_id[:8]}")
        described = describe(state, event, view.now, self._pin_check(view)(event_id))
        if knowledge.is_read(state, event):
            described["read"] = knowledge.reading(state, event, view.now)
            return Shown(knowledge.tell_reading(event.actor, described["read"]), described)
        described["knew"] = knowledge.knew(state, event, view.now)
        knew = knowledge.tell_knew(described["knew"]) if described["knew"] else []
        if is_in_effect(state, event):
            from projections.reports.observed import tell_capture

            return Shown("\n".join([tell_capture(state, event, self._texts(state)), *knew]), described)
        if (judge := self._judge(state, last=None)) and (verdicts := judge.about(event)):
            described["checks"] = [verdict.as_json() for verdict in verdicts]
        return Shown(tell(state, described, knew), described)


def find_document(state: State, given: str) -> Document | None:
    filename = PurePath(given.replace("\\", "/")).name
    plain = filename.lower().removesuffix(".md")
    if not given.isascii() or not given.isprintable():
        return None
    if plain == "rollup":
        return next((catalog.render(state, f"rollup/{key}") for key in rollups.newest(state)), None)
    shelf, _, number = plain.rpartition("-")
    for name in (given, plain, f"tasks/{plain}", f"session/{given}", f"page/{shelf}/{number}"):
        if catalog.exists(state, name):
            return catalog.render(state, name)
    if "." not in filename and "-" not in filename:
        return None
    for label in re.findall("(?<=_)[0-9a-f]{8}(?=_)", filename):
        if seam := seams.LABELS.get(state, label):
            return catalog.render(state, f"seam/{seam}")
        for name in (f"{kind}/{key}" for key in state.store.matching(label) for kind in ("thread", "brief")):
            if catalog.exists(state, name):
                return catalog.render(state, name)
    if _find_shelf(state, given) or _find_session(state, given):
        return None
    # Any other file's name is known only once it is rendered, which is slow on a long ledger.
    others = (catalog.render(state, name) for name in reversed(catalog.names(state)) if not name.startswith("seam/"))
    return next((other for other in others if other.filename.lower().removesuffix(".md") == plain), None)


def no_such_document(given: str) -> NotFound:
    return NotFound(
        f'There is no document, section or id "{given[:80]}". A document appears once it has content.',
        "handoff show handshake, index, rollup, a file's name, an id, a session, or a name from: handoff section list",
    )


def _find_session(state: State, given: str) -> str | None:
    """Find a session, captured or not, by its key or id, or by the start of either."""
    keys = dict.fromkeys([*state.newest(OBSERVED), *state.newest("sessions")])
    named = {key: key if "/" in given else key.partition("/")[2] for key in keys}
    found = [key for key, name in named.items() if name == given]
    if not found and len(given.rpartition("/")[2]) >= _SHORTEST_SESSION:
        found = [key for key, name in named.items() if name.startswith(given)]
    if found[1:]:
        raise Refused(f'"{given[:80]}" could be any of: {", ".join(found[:5])}.', "give one of those in full")
    return found[0] if found else None


def _find_shelf(state: State, given: str) -> str | None:
    name = given.strip().lower()
    if any(name in names for names in handshake_layout.SECTIONS.values()):
        return name
    heading = name.lstrip("#§ ")
    for section, names in handshake_layout.SECTIONS.items():
        if heading == section.lstrip("§ ").lower():
            return "manifold" if "manifold" in names else names[0]
    agent = re.sub("^append[ —-]+", "", heading)
    if not agent.isascii() or (agent == heading and re.fullmatch("[0-9a-f]+", agent)):
        return None
    shelf = handshake_layout.own(agent)
    return shelf if handshake_layout.SHELVES.get(state, shelf) or project.AGENTS.get(state, agent) else None


def _show_shelf(view: View, shelf: str) -> Shown:
    state = view.state
    held = handshake_layout.newest(state, shelf)[::-1]
    lines = [text for entry in held for text, _ in entry_lines(state, entry, view.now, None)]
    heading = f"## {handshake_layout.section_of(shelf)}: {shelf} ({len(held)})"
    text = "\n".join([heading, "", *(lines or ["None."])]).rstrip()
    return Shown(text, {"name": shelf, "entries": [entry["id"] for entry in held], "text": text})
