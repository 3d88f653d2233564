"""The CONTRADICTION LOG of a handshake, and the matching of each entry with the claim that it disputes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import cast, get_args

from handoff_ledger.importers.found import ClaimSection, FoundClaim, FoundContradiction, FoundStatement
from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.entries import split_records, take_stamp, unwrapped
from handoff_ledger.importers.parse.outline import Line
from handoff_ledger.importers.parse.source import SourceFile, quoted
from handoff_ledger.importers.parse.vocabulary import HANDSHAKE_SECTIONS, is_nothing, name, role_of, words

_OPENING = re.compile(
    r"(?P<who>.{0,120}?)\bcontradicts\b[*_`]{0,2}\s*+(?P<section>\[[^\]]{0,80}\]|[^:\[]{0,80}?)\s*+"
    r"(?:\bby\s++(?P<by>\[[^\]]{0,80}\]|[^:]{1,80}?))?[*_`]{0,2}\s*+:[*_]{0,2}",
    re.I,
)
_VERSUS = re.compile(r"\s[*_]{0,2}(?:vs\.?|versus)[*_]{0,2}\s", re.I)
_STILL_OPEN = re.compile(r"(?i)\W*(?:still )?(?:pending|open|unresolved|not yet|awaiting)(?:\W*$| operator\W*$| ?\()")
# Past this many disputed claims by one author only the same words match, which keeps the time linear.
_MOST_LOOSE_MATCHES = 200


def read_contradictions(lines: Sequence[Line], source: SourceFile) -> tuple[list[FoundContradiction], list[Line]]:
    """The contradictions, not yet linked to claims, and the lines that belong to none."""
    stray, records = split_records(lines, lambda line: _opening(line) is not None)
    found = []
    for first, *rest in records:
        opening = _opening(first)
        assert opening is not None
        body, endings = split_records(rest, lambda line: _resolution_text(line) is not None)
        text = unwrapped([Line(first.number, first.bare[opening.end() :]), *body])
        text, stamp, _ = take_stamp(text, first.number, source)
        claim, *evidence = _VERSUS.split(text, maxsplit=1)
        if not claim:
            stray += [first, *rest]
            continue
        if not evidence:
            source.warn('The contradiction has no "vs" between the claim and the evidence against it.', first.number)
        author, date = _name_and_date(opening["who"], first.number, source)
        found.append(
            FoundContradiction(
                author=author or (stamp.author if stamp else None),
                date=date or (stamp.date if stamp else None),
                claim_text=claim.strip(),
                evidence="".join(evidence).strip() or None,
                claim_author=name(opening["by"] or ""),
                claim_section=_section(opening["section"]),
                resolution=_resolution(endings[-1], source) if endings else None,
            )
        )
        stray += [line for ending in endings[:-1] for line in ending]
    return found, stray


def link_to_claims(
    contradictions: Sequence[FoundContradiction], claims: Sequence[FoundClaim], source: SourceFile
) -> tuple[FoundContradiction, ...]:
    by_wording: dict[tuple[str | None, str], list[int]] = defaultdict(list)
    disputed: dict[str | None, dict[int, set[str]]] = defaultdict(dict)
    for place, claim in enumerate(claims):
        wording = words(claim.text)
        for author in {claim.author, None}:
            by_wording[author, wording].append(place)
            if claim.state == "contradicted":
                disputed[author][place] = set(wording.split())
    linked = [_link(one, claims, by_wording, disputed[one.claim_author]) for one in contradictions]
    still_open = {one.claim_index for one in linked if one.resolution is None}
    for place in disputed[None]:
        if place not in still_open:
            message = f"{quoted(claims[place].text)} is marked contradicted, but the log has no open entry for it."
            source.warn(message, claims[place].line)
    return tuple(linked)


def _link(
    one: FoundContradiction,
    claims: Sequence[FoundClaim],
    by_wording: dict[tuple[str | None, str], list[int]],
    disputed: dict[int, set[str]],
) -> FoundContradiction:
    # The claim itself may hold a "vs".
    whole = f"{one.claim_text} vs {one.evidence or ''}"
    for versus in list(_VERSUS.finditer(whole))[:4]:
        wording, evidence = whole[: versus.start()], whole[versus.end() :]
        if same := by_wording.get((one.claim_author, words(wording)), [])[:_MOST_LOOSE_MATCHES]:
            best = min(same, key=lambda place: (claims[place].section != one.claim_section, place not in disputed))
            return replace(one, claim_index=best, claim_text=wording, evidence=evidence or None)
    # A log often shortens the claim. Near words count only for a claim that is itself marked as disputed, and
    # never once resolved: what stands in the file then is likely the correction.
    if one.resolution is None and len(disputed) <= _MOST_LOOSE_MATCHES:
        logged = set(words(one.claim_text).split())
        near = [place for place, held in disputed.items() if 3 * len(logged & held) >= 2 * max(len(logged), 2)]
        if len(near) == 1:
            return replace(one, claim_index=near[0])
    return one


def _opening(line: Line) -> re.Match[str] | None:
    match = _OPENING.match(line.bare[:400])
    # Prose can say "this contradicts the docs:" too; an entry has the capitals, the brackets or the date.
    is_entry = match and ("CONTRADICTS" in match[0] or "[" in match["who"] or find_date(match["who"]))
    return match if is_entry and _resolution_text(line) is None else None


def _section(text: str) -> ClaimSection | None:
    role = "own" if words(text).startswith("append") else role_of(text, HANDSHAKE_SECTIONS)
    return cast(ClaimSection, role) if role in get_args(ClaimSection) else None


def _name_and_date(text: str, line: int, source: SourceFile) -> tuple[str | None, str | None]:
    parts = re.findall(r"\[([^\[\]]*)\]", text)
    if len(parts) == 2:
        date, author = parts if find_date(parts[0]) or not find_date(parts[1]) else parts[::-1]
        return name(author), source.date(date, line)
    found = find_date(text)
    rest = " ".join(text.split()).replace(found.written, "") if found else text
    return name(rest.strip(" ,|()[]-–—*#")), source.date(text, line) if found else None


def _resolution_text(line: Line) -> str | None:
    pair = line.labelled()
    return pair[1] if pair and words(pair[0]) in ("resolution", "resolved") else None


def _resolution(lines: list[Line], source: SourceFile) -> FoundStatement | None:
    number = lines[0].number
    text = unwrapped([Line(number, _resolution_text(lines[0]) or ""), *lines[1:]])
    text, stamp, _ = take_stamp(text, number, source)
    if is_nothing(text) or _STILL_OPEN.match(text):
        return None
    if stamp:
        return FoundStatement(author=stamp.author, date=stamp.date, text=text)
    head, *verdict = re.split(r":\s|\s[—–]\s", text, maxsplit=1)
    date = find_date(head)
    rest = words(head.replace(date.written, "") if date else head)
    if verdict and (rest == "operator" or (date and " " not in rest)):
        author, when = _name_and_date(head, number, source)
        return FoundStatement(author=author, date=when, text=verdict[0].strip())
    return FoundStatement(text=text)
