"""The reader for a streaming handoff, `HANDOFF-{date}.md`, with its tables and its ACKs."""

import re
from dataclasses import replace

from handoff_ledger.importers.found import FoundAck, FoundFile, FoundHandoff, FoundSession, FoundText
from handoff_ledger.importers.parse.entries import split_records
from handoff_ledger.importers.parse.sections import dated_title, read_sheet, take_fields
from handoff_ledger.importers.parse.source import SourceFile
from handoff_ledger.importers.parse.vocabulary import name, words

ACK = "ack handoff received"
_OWN = ("gravity wells", "open threads", "recent completions", "phoenix state", "title history", "session lineage", ACK)
TITLES = (*_OWN, "current context", "key files", "merges", "promote upstream")
_ALTITUDES = ("strategic", "tactical", "operational")
_PHOENIX = {"operator altitude": _ALTITUDES, "system altitude": _ALTITUDES, "momentum": ("rising", "stable", "falling")}


def read_stream(source: SourceFile) -> FoundFile | None:
    titles = set(source.titles_among((*_OWN, "current context")))
    has_fields = bool(re.search(r"(?i)\b(?:status|updated)\W{0,2}::", source.text[:2000]))
    is_stream = "open threads" in titles or ("current context" in titles and has_fields)
    return stream_of(source) if is_stream and len(titles) + has_fields >= 2 else None


def stream_of(source: SourceFile) -> FoundFile:
    sheet = read_sheet(source, TITLES, ("branch", "updated", "status", "author", "date", "goal"))
    status, author = words(sheet.value("status")), name(sheet.value("author"))
    date = source.date(sheet.value("updated") or sheet.value("date") or dated_title(sheet, source))
    source.warn_of_missing({"author": author})
    sessions = [
        FoundSession(
            name=row.get("session", ""),
            date=source.date(row.get("started", "")),
            parent=row.get("parent"),
            goal=row.get("summary"),
            branch=row.get("branch"),
            commits=row.get("commits"),
        )
        for row in map(dict, sheet.rows("session lineage"))
    ]
    branch = sheet.value("branch") or None
    own = next((one for one in reversed(sessions) if branch and one.branch == branch), None)
    if own is None:
        sessions.append(own := FoundSession(name=source.path.stem, author=author, date=date, branch=branch))
    moods = take_fields(sheet.parts.get("phoenix state", ()), _PHOENIX)[0].items()
    sessions[sessions.index(own)] = replace(
        own,
        context=sheet.text("current context"),
        threads=sheet.items("open threads"),
        completions=sheet.items("recent completions"),
        files=sheet.items("key files"),
        phoenix=tuple((key.replace(" ", "_"), words(value)) for key, value in moods if words(value) in _PHOENIX[key]),
        titles=sheet.rows("title history"),
        merges=sheet.rows("merges"),
        promotions=sheet.rows("promote upstream"),
    )
    handoff = FoundHandoff(
        author=author,
        date=date,
        goal=sheet.value("goal") or None,
        state=sheet.text("current context"),
        next=sheet.text("open threads"),
        done=sheet.text("recent completions"),
        files=sheet.text("key files"),
        branch=branch,
        other=(*sheet.other, FoundText(title="Gravity Wells", text=sheet.text("gravity wells") or "")),
        status="closed" if status == "complete" else None,
        to="anyone" if status == "pending ack" else None,
        acks=read_acks(source),
        session=own.name,
    )
    return FoundFile(path=source.path, kind="handoff", handoffs=(handoff,), sessions=tuple(sessions))


def read_acks(source: SourceFile) -> tuple[FoundAck, ...]:
    acks = []
    for _, *body in split_records(source.outline.lines, lambda line: words(line.text[:80]) == ACK)[1]:
        if body:
            fields, _ = take_fields(body, ("received by", "timestamp", "context confirmed", "first action"))
            answer = fields.get("context confirmed", "")
            verdict = re.match(r"(?i)\W*(?:(yes|true)|no|false)\b[\s,.:*–—-]*", answer)
            ack = FoundAck(
                author=name(fields.get("received by", "")),
                date=source.date(fields.get("timestamp", "")),
                confirmed=bool(verdict and verdict[1]),
                understood=answer[verdict.end() if verdict else 0 :] or None,
                first_action=fields.get("first action") or None,
            )
            acks.append(ack)
    return tuple(acks)
