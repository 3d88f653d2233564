"""Turns what a reader found into events. The importer signs them, and the stated author goes in `imported`."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any

import orjson

from handoff_ledger.evidence.secrets import mask
from handoff_ledger.importers.found import (
    FoundClaim,
    FoundContradiction,
    FoundDecision,
    FoundEntry,
    FoundFile,
    FoundHandoff,
    FoundRollup,
    FoundSession,
    FoundTask,
    FoundText,
)
from handoff_ledger.importers.parse.text import generator_in
from handoff_ledger.importers.parse.vocabulary import is_only
from handoff_ledger.results import Json
from handoff_ledger.transaction import Transaction
from ledger.errors import Refused
from ledger.format.events import MACHINE, MAX_BODY_BYTES, NAME_PATTERN, OPERATOR
from projections.rules import handshake_layout
from projections.rules.rollups import name_of
from projections.rules.tasks import GREATEST_NUMBER, MOST_ATTEMPTS, number_given

NOT_STATED = "not stated"
_CUT = " [… shortened; the imported file has the rest]"
_SECTION_TITLES = {shelf: title for title, names in handshake_layout.SECTIONS.items() for shelf in names}
_ENDED = {"closed": "complete", "abandoned": "abandoned"}
_MOST_IN_AN_UPDATE = 100


@dataclass
class FileRecorder:
    """Records one file's entries, or with no transaction only counts them."""

    path: str
    file: FoundFile
    transaction: Transaction | None
    actor: str
    labels: dict[str, str]
    """Our events' ids, by the ids that the files use."""
    revision: Json
    """Further fields for the import event's body."""
    is_old: bool
    """True of a past revision, whose entries are history."""
    warnings: list[str]
    counts: Counter[str] = field(default_factory=Counter)
    known: int = 0
    source: str | None = None
    handoffs: list[Json] = field(default_factory=list)

    def report(self) -> Json:
        return {
            "kind": self.file.kind,
            "id": self.source,
            "entries": dict(self.counts),
            "already_imported": self.known,
            "handoffs": self.handoffs,
            "awaiting_operator": self.transaction.state.count(f"held/{self.source}") if self.transaction else 0,
            "warnings": self.warnings,
        }

    def add_original(self) -> None:
        file, digest = self.file, sha256(self.file.original).hexdigest()
        if self.transaction:
            body = {"path": self.path, "sha256": digest, "bytes": len(file.original), "masked": file.masked}
            body["warnings"] = [mask(warning)[0] for warning in file.warnings]
            once = f"import\n{self.path}\n{digest}"
            if self.revision:  # a file can come back to bytes that it had before
                body.update(self.revision)
                once += f"\n{self.revision.get('commit')}"
            self.source = self.transaction.record(
                self.actor, "import", body, {}, attachments=[file.original], once=once
            ).id

    def add(
        self,
        event_type: str,
        found: FoundEntry,
        body: Json,
        refs: Json | None = None,
        state: str | None = None,
        *,
        session: str | None = None,
        key: object = None,
        is_history: bool | None = None,
    ) -> str | None:
        """Record one entry, once. `key` tells apart entries that have the same author, date and words."""
        if self.transaction is None:
            self.counts[event_type] += 1
            return None
        date = found.date if len(found.date or "") >= len("2026-03-04") else None
        imported: Json = {"source": self.source, "by": agent_name(found.author), "date": date, "state": state}
        imported["history"] = (self.is_old if is_history is None else is_history) or None
        said = (event_type, imported["by"], found.date, sorted(body.items()))
        origin = found.origin
        once = repr((event_type, imported["by"], origin, key) if origin else said if key is None else (*said, key))
        body, is_cut = shortened(body)
        if is_cut:
            self.warnings.append(f"One {event_type} was too long and is shortened. The original file has all of it.")
        signer = MACHINE if found.is_held else self.actor  # the operator's signature would confirm it
        try:
            recorded = self.transaction.record(
                signer, event_type, body, {**(refs or {}), "imported": imported}, session=session, once=once
            )
        except Refused as refusal:
            self.warnings.append(f"One {event_type} is kept only in the original file: {refusal.message}")
            return None
        if origin:
            self.labels[f"origin/{origin}"] = recorded.id
        self.known += recorded.repeated
        self.counts.update([] if recorded.repeated else [event_type])
        return recorded.id


def agent_name(stated: str | None) -> str | None:
    name = re.sub("[^a-z0-9._-]+", "-", (stated or "").casefold()).strip("-._")[:40]
    return name if re.fullmatch(NAME_PATTERN, name) and name not in (MACHINE, "anyone") else None


def shortened(body: Json) -> tuple[Json, bool]:
    """The body with its longest texts and lists cut until it fits, and whether any was."""
    longest = room = MAX_BODY_BYTES * 9 // 10
    while len(orjson.dumps(body)) > room:
        longest //= 2
        body = _cut(body, longest)
    return body, longest < room


def _cut(value: Any, longest: int) -> Any:
    if isinstance(value, dict):
        return {name: _cut(item, longest) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_cut(item, longest) for item in value[: longest // 8]]
    return value[:longest] + _CUT if isinstance(value, str) and len(value) > longest else value


def record_file(into: FileRecorder, past_handoffs: int) -> None:
    """Record a file's original and its entries, each entry after those that it refers to.

    The first `past_handoffs` of its handoffs are history.
    """
    file = into.file
    generator = generator_in(file.original)
    if generator and into.transaction and into.transaction.writer.ledger.startswith(generator):
        into.warnings = ["This ledger generated it, so there is nothing to import. An edit is kept by: handoff render"]
        return
    if file.kind == "refused":
        return
    into.add_original()
    _record_handshake(into, file)
    sessions = _record_sessions(into, file)
    _record_tasks(into, file, sessions)
    _record_posts(into, file)
    for place, handoff in enumerate(file.handoffs):
        _record_handoff(into, handoff, sessions.get(handoff.session or ""), is_past=place < past_handoffs)
    _record_endings(into, file, sessions)
    for rollup in file.rollups:
        _record_rollup(into, rollup)


def _record_handshake(into: FileRecorder, file: FoundFile) -> None:
    if file.project and file.project.about:
        into.add("claim", file.project, {"text": file.project.about}, {"section": "protocol"})
    for agent in file.agents:
        if (name := agent_name(agent.name)) and name != OPERATOR:
            body = {"role": agent.role, "engine": agent.engine}
            into.add("agent", replace(agent, date=agent.last_active), body, {"name": name}, key=name)
    for order in file.orders:
        into.add("order", order, {"text": order.text})
    claims = [_record_claim(into, claim) for claim in file.claims]
    for decision in file.decisions:
        _record_decision(into, decision, is_history=into.is_old)
    for contradiction in file.contradictions:
        _record_contradiction(into, contradiction, claims)
    disputed = {one.claim_index for one in file.contradictions if not one.resolution}
    for index, claim in enumerate(file.claims):
        if claim.state == "contradicted" and index not in disputed and not claim.origin:
            mark = FoundContradiction(claim_text=claim.text, evidence=None, claim_index=index)
            _record_contradiction(into, mark, claims)
    for gap in file.gaps:
        into.add("gap", gap, {"text": gap.text, "source": gap.recover_from or NOT_STATED})


def _record_decision(into: FileRecorder, found: FoundDecision, *, is_history: bool) -> None:
    rejected = [{"alternative": option.option, "why": option.why} for option in found.rejected]
    body = {"text": found.text, "because": found.because or NOT_STATED, "rejected": rejected}
    state = None if found.state in ("reported", "contradicted") else found.state
    into.add("decision", found, {**body, "witnesses": found.witnesses}, state=state, is_history=is_history)


def _record_claim(into: FileRecorder, claim: FoundClaim) -> str | None:
    text = f"{claim.heading}: {claim.text}" if claim.heading else claim.text
    refs = {"section": None if claim.section == "own" else claim.section, "proof": claim.evidence and "typed"}
    body = {"text": text, "evidence": claim.evidence}
    return into.add("claim", claim, body, refs, None if claim.state == "contradicted" else claim.state)


def _record_contradiction(into: FileRecorder, found: FoundContradiction, claims: list[str | None]) -> None:
    target = None if found.claim_index is None else claims[found.claim_index]
    target = target or into.labels.get(f"origin/{found.claim_origin}")
    body = {"text": found.evidence or "no counter-evidence is stated", "claim": found.claim_text or None}
    body["evidence"] = found.support
    refs: Json = {"target": target, "proof": found.support and "typed"}
    if target is None:
        body["section"] = found.claim_section and _SECTION_TITLES.get(found.claim_section)
        refs["against"] = agent_name(found.claim_author)
    # A held resolution must have the same signer as its contradiction.
    is_held = bool(found.resolution and found.resolution.is_held)
    contradiction = into.add("contradiction", replace(found, is_held=is_held), body, refs)
    if found.resolution and (contradiction or not into.transaction):
        into.add("resolution", found.resolution, {"note": found.resolution.text or None}, {"target": contradiction})


def _record_handoff(into: FileRecorder, found: FoundHandoff, session: str | None, *, is_past: bool) -> None:
    body: Json = {name: getattr(found, name) or None for name in ("goal", "next", "done", "abandoned", "slug")}
    parts = (("Blockers", found.blockers), ("Files", found.files))
    titled = (FoundText(title=title, text=text) for title, text in parts if text)
    body.update(stopped=found.state or None, branch=found.branch or None, more=_more((*titled, *found.other)))
    label = found.label if re.fullmatch("[0-9a-f]{8}", found.label or "") else None
    refs: Json = {"label": label, "worked_by": list(filter(None, map(agent_name, found.worked_by)))}
    refs["to"] = agent_name(found.to)
    refs["automatic"] = found.automatic or None
    is_history = is_past or found.is_history or found.status == "abandoned"  # and so is all that it holds
    state = _ENDED.get(found.status or "") or ("pending-ack" if found.to else None)
    seam = into.add("seam", found, body, refs, state, session=session, is_history=is_history)
    if seam and found.label:
        into.labels[found.label] = seam
    into.handoffs.append({"id": seam, "author": agent_name(found.author), "date": found.date, "next": found.next})

    for decision in found.decisions:
        author, date = decision.author or found.author, decision.date or found.date
        _record_decision(into, replace(decision, author=author, date=date), is_history=is_history or into.is_old)
    for ack in found.acks if seam or not into.transaction else ():
        answer = {"understood": ack.understood or NOT_STATED, "first_action": ack.first_action}
        into.add("ack", ack, answer, {"target": seam, "confirmed": ack.confirmed}, key=seam, is_history=is_history)


def _record_rollup(into: FileRecorder, found: FoundRollup) -> None:
    covered = [into.labels[label] for label in found.covers if label in into.labels]
    kinds = {key: into.transaction.state.event(key).type for key in covered} if into.transaction else {}
    seams = [key for key in covered if kinds[key] == "seam"]
    body: Json = {name: getattr(found, name) for name in ("built", "abandoned", "state", "next", "through")}
    body.update(slug=found.slug or "imported", more=_more(found.other))
    refs: Json = {"covers": seams, "rollups": [key for key in covered if kinds[key] == "rollup"]}
    refs.update(through=seams[-1] if seams else None, name=name_of(body["slug"]))
    if (rollup := into.add("rollup", found, body, refs)) and found.label:
        into.labels[found.label] = rollup


def _record_posts(into: FileRecorder, file: FoundFile) -> None:
    message = None
    for post in file.posts:
        # A reply or finding with no message above it has to open the thread.
        if post.kind == "message" or (message is None and into.transaction):
            refs = {"target": message, "to": agent_name(post.to)}
            message = into.add("message", post, {"text": post.text, "title": post.title}, refs, key=message) or message
        else:
            into.add(post.kind, post, {"text": post.text}, {"target": message}, key=message)
    for brief in file.briefs:
        names = ("text", "title", "constraints", "recommendations", "exhibits", "next_decision")
        body = {name: getattr(brief, name) for name in names} | {"stated_facts": brief.facts}
        into.add("brief", brief, body, {"to": agent_name(brief.to)})


def _more(texts: Sequence[FoundText]) -> list[Json]:
    more: list[Json] = []
    for part in texts:
        if part.text.strip():
            more.append({"title": part.title or None, "text": part.text})
        elif part.title and not is_only("handoff", part.title):  # a session's title may be all that is said of it
            more.append({"title": None, "text": part.title})
    return more


def _record_sessions(into: FileRecorder, file: FoundFile) -> dict[str, str]:
    """Gives the id that each session has in the ledger, by its name in the file."""
    ids: dict[str, str] = {}
    for found in file.sessions:
        session = "imported-" + sha256(repr((found.name, found.author, found.date)).encode()).hexdigest()[:8]
        refs = {"parent": f"{into.actor}/{ids[found.parent]}" if found.parent in ids else None}
        body = {"goal": found.goal, "branch": found.branch, "commit": found.commits}
        into.add("session-start", found, body, refs, session=session, key=session)
        ids[found.name] = session
    for found in file.sessions:
        session = ids[found.name]
        _record_state(into, found, session)
        for action in found.actions:
            into.add("note", action, {"text": action.text}, session=session, key=session)
        for row in map(dict, found.merges):
            if row.get("from") in ids and row.get("to") in ids:
                source, what = f"{into.actor}/{ids[row['from']]}", row.get("what merged", NOT_STATED)
                into.add("session-merge", found, {"text": what}, {"source": source}, session=ids[row["to"]], key=source)
            else:
                into.warnings.append("A merge names a session outside the lineage, and is kept only in the original.")
        for row in map(dict, found.promotions):
            body = {"text": row.get("item"), "target": row.get("target", NOT_STATED), "why": row.get("why")}
            state = "complete" if row.get("status", "").lower() in ("complete", "completed", "done") else None
            refs = {"kind": row.get("type", "").lower()}
            into.add("promotion", replace(found, origin=None), body, refs, state, session=session)
    return ids


def _record_endings(into: FileRecorder, file: FoundFile, ids: dict[str, str]) -> None:
    for found in file.sessions:
        if found.reason:
            session = ids[found.name]
            refs = {"session": f"{into.actor}/{session}", "reason": found.reason}
            into.add("session-end", replace(found, date=found.ended), {}, refs, session=session, key=session)


def _record_state(into: FileRecorder, found: FoundSession, session: str) -> None:
    def update(at: FoundSession, body: Json, refs: Json) -> None:
        into.add("session-update", replace(at, origin=None), body, refs, session=session, key=(session, refs))

    for row in map(dict, found.titles):
        time = row.get("time", "")
        date = f"{found.date[:10]}T{time}" if found.date and re.fullmatch(r"\d\d:\d\d", time) else found.date
        update(
            replace(found, date=date), {"title": row.get("title"), "trigger": row.get("trigger")}, {"sets": ["title"]}
        )
    if found.context or found.phoenix:
        update(
            found, {"context": found.context}, {"sets": ["context"] if found.context else None, **dict(found.phoenix)}
        )
    parts = (re.split(r"\s[-–—]\s", file, maxsplit=1) for file in found.files)
    files = [{"path": path.strip("`"), "note": "".join(note) or None} for path, *note in parts]
    for name, items in (("threads", found.threads), ("done", found.completions), ("files", files)):
        for start in range(0, len(items), _MOST_IN_AN_UPDATE):
            some = items[start : start + _MOST_IN_AN_UPDATE]
            update(found, {name: some}, {name: len(some)})


def _record_tasks(into: FileRecorder, file: FoundFile, sessions: dict[str, str]) -> None:
    ids: dict[str, str | None] = {}
    for place, task in enumerate(file.tasks, 1):
        number = re.search(r"(?<!\d)[1-9]\d{0,5}$", task.label[-8:])
        feature = task.feature if place == 1 else None
        body = {"text": task.text, "feature": feature, "description": task.description, "verify": task.verify}
        wanted = int(number[0]) if number else place
        if into.transaction:  # the event must hold the name that the task is given, in case a sync changes it
            wanted = min(number_given(into.transaction.state, wanted), GREATEST_NUMBER)
        refs = {"number": wanted, "names_feature": bool(feature) or None}
        unsigned = replace(task, author=None, date=None)
        ids[task.label] = into.add("task", unsigned, {**body, "files": task.files}, refs, key=task.label)
    for task in file.tasks:
        if needs := list(filter(None, map(ids.get, task.depends_on))):
            waits = {"target": ids[task.label], "depends_on": needs}
            into.add("task-dependency", replace(task, author=None, date=None), {}, waits, key=waits)
    finished_in = {label: sessions[session.name] for session in file.sessions for label in session.tasks}
    for task in file.tasks:
        _record_outcome(into, task, ids[task.label], finished_in.get(task.label))


def _record_outcome(into: FileRecorder, task: FoundTask, target: str | None, session: str | None) -> None:
    refs = {"target": target}
    if task.status == "in_progress" or (task.started and task.status in ("done", "stuck")):
        into.add("task-start", replace(task, date=task.started), {}, refs, key=target)
    if task.status == "done":
        body = {"evidence": task.evidence or NOT_STATED}
        into.add("task-done", task, body, {**refs, "proof": "typed"}, session=session, key=target)
    elif task.status == "skipped":
        into.add("task-skip", task, {"text": NOT_STATED}, refs, key=target)
    elif task.status == "stuck":
        attempts = min(max(task.attempts, 1), MOST_ATTEMPTS)
        for attempt in range(attempts):
            is_last = attempt == attempts - 1
            failure = {"text": "\n".join(task.findings[attempt : None if is_last else attempt + 1]) or None}
            failure |= {"fix": task.fix, "evidence": task.evidence} if is_last else {}
            into.add("task-fail", task, failure, {**refs, "stuck": is_last or None}, key=(target, attempt))
