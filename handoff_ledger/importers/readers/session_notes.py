"""The readers for the notes that sessions leave: a session's page, a thread and a brief."""

import re

from handoff_ledger.importers.found import FoundBrief, FoundClaim, FoundFile, FoundHandoff, FoundPost, FoundSession
from handoff_ledger.importers.parse.outline import text_of
from handoff_ledger.importers.parse.sections import Sheet, dated_title, items, read_sheet
from handoff_ledger.importers.parse.source import SourceFile
from handoff_ledger.importers.parse.vocabulary import name, words

SESSION_TITLES = ("session goal", "current seam", "next steps", "next step", "actions")
BRIEF_TITLES = ("objective", "verified facts", "constraints", "recommendations", "evidence", "next decision")
FINDINGS = "joint findings"
POST = re.compile(r"(?i)(?:\[(?P<set_off>[^\]]{1,40})\]|(?P<word>[\w.-]{1,40})) (?P<kind>message|reply)")
_LABELS = ("author", "date", "title", "type")


def read_session_page(source: SourceFile) -> FoundFile | None:
    titles = source.titles_among(SESSION_TITLES)
    if len(titles) > len({*titles}) or "current seam" not in titles or not {"session goal", "actions"} & {*titles}:
        return None
    return session_page_of(source)


def session_page_of(source: SourceFile) -> FoundFile:
    sheet = read_sheet(source, SESSION_TITLES, _LABELS)
    author, date = _signature(sheet, source)
    goal, actions = sheet.text("session goal"), []
    for text in sheet.items("actions"):
        timed = re.fullmatch(r"(?s)(\d\d:\d\d)\s+(.+)", text) if date and len(date) >= len("2026-03-04") else None
        when, said = (f"{str(date)[:10]}T{timed[1]}", timed[2]) if timed else (date, text)
        actions.append(FoundClaim(author=author, date=when, text=said, section="own"))
    session = FoundSession(name=source.path.stem, author=author, date=date, goal=goal, actions=tuple(actions))
    handoff = FoundHandoff(
        author=author,
        date=date,
        goal=goal,
        state=sheet.text("current seam"),
        next=sheet.text("next steps") or sheet.text("next step"),
        other=tuple(sheet.other),
        session=session.name,
    )
    return FoundFile(path=source.path, kind="handoff", handoffs=(handoff,), sessions=(session,))


def read_thread(source: SourceFile) -> FoundFile | None:
    sections = source.outline.sections
    headed = list(filter(None, map(POST.fullmatch, source.outline.titles)))
    has_findings = source.titles_among([FINDINGS])
    # "Commit Message" is a heading of many a handoff.
    is_exchange = {match["kind"].lower() for match in headed} == {"message", "reply"}
    if not headed or not (has_findings or is_exchange or any(match["set_off"] for match in headed)):
        return None
    sheet = read_sheet(source, (), _LABELS)
    date, title = source.date(sheet.value("date")), sheet.value("title") or sheet.headings[0]
    posts: list[FoundPost] = []
    for place, section in enumerate(sections):
        if match := POST.fullmatch(section.title or ""):
            lines = list(section.body)
            for later in range(place + 1, len(sections)):
                heading = sections[later].title or ""
                if POST.fullmatch(heading) or words(heading) == FINDINGS:
                    break
                lines += sections[later].lines
            if text := text_of(lines):
                author, kind = name(match["set_off"] or match["word"]), match["kind"].lower()
                posts.append(FoundPost(author=author, date=date, kind=kind, text=text, title=title))
        elif words(section.title or "") == FINDINGS:
            posts += [FoundPost(date=date, kind="finding", text=text) for text in items(section.body)]
    return FoundFile(path=source.path, kind="thread", posts=tuple(posts))


def read_brief(source: SourceFile) -> FoundFile | None:
    if not source.titles_among(["verified facts"]):
        return None
    sheet = read_sheet(source, BRIEF_TITLES, _LABELS)
    objective = sheet.text("objective")
    heading = next((title for title in sheet.headings if words(title).startswith("brief")), "")[:300]
    if not objective or not (heading or "next decision" in sheet.parts):
        return None
    author, date = _signature(sheet, source)
    addressee = re.search(r"(?i)\s*\(for ([\w.-]+)\)$", heading)
    title = re.sub(r"(?i)^\W*brief\W*", "", heading[: addressee.start() if addressee else None])
    brief = FoundBrief(
        author=author,
        date=date,
        text=objective,
        title=title or sheet.value("title") or None,
        to=name(addressee[1]) if addressee else None,
        facts=sheet.items("verified facts"),
        constraints=sheet.items("constraints"),
        recommendations=sheet.items("recommendations"),
        exhibits=sheet.items("evidence"),
        next_decision=sheet.text("next decision"),
    )
    return FoundFile(path=source.path, kind="brief", briefs=(brief,), other=tuple(sheet.other))


def _signature(sheet: Sheet, source: SourceFile) -> tuple[str | None, str | None]:
    author, date = name(sheet.value("author")), source.date(sheet.value("date") or dated_title(sheet, source))
    source.warn_of_missing({"author": author, "date": date})
    return author, date
