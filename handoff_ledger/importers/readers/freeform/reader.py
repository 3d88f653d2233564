"""From a free-form file to its handoffs, oldest first."""

import re
from pathlib import Path

from handoff_ledger.importers.found import FoundDecision, FoundFile, FoundHandoff, FoundText
from handoff_ledger.importers.parse.dates import find_date
from handoff_ledger.importers.parse.outline import Line, text_of
from handoff_ledger.importers.parse.source import SourceFile
from handoff_ledger.importers.parse.vocabulary import FAINT, cue, is_only
from handoff_ledger.importers.readers.freeform.blocks import LABEL, Block, labelled, read_blocks
from handoff_ledger.importers.readers.freeform.parts import (
    Passage,
    gather,
    joined,
    next_in_passing,
    read_decisions,
    read_parts,
)
from handoff_ledger.importers.readers.freeform.sessions import Stated, read_stated, split_sessions

_BLANK = re.compile(r"(?i)\[[^\]]{3,}\]|<[^<>]+>|\{.*\}|\.{3}|…|tbd|y{4}-m{2}-d{2}.*|\|[ .…|]*\||_[^_]+_")


def read_freeform(source: SourceFile) -> FoundFile | None:
    blocks = _front_matter_blocks(source.outline.front_matter) + read_blocks(source.outline)
    if not blocks:
        return None
    shared, sessions = split_sessions(blocks)
    stated = read_stated(shared)
    is_called_one = any(cue("handoff", title) for title in [source.path.stem, *_titles(blocks)])
    if not _is_handoff(source.path, blocks, stated, bool(sessions), is_called_one):
        return _turned_away(source, "It does not look like a handoff: it reads as a manual") if is_called_one else None
    if not sessions and _is_template(source.path, blocks, stated):
        return _turned_away(source, "It is an unfilled template")

    handoffs = [_handoff([one.blocks], one.stated, _date(source, one.stated)) for one in sessions[:-1]]
    if sessions:
        # What stands outside every session is kept up to date, so it goes with the newest.
        merged = _merged(sessions[-1].stated, stated)
        newest = _handoff([sessions[-1].blocks, shared], merged, _date(source, merged))
    else:
        if not stated.is_labelled and (named := find_date(source.path.stem)) and named.iso:
            stated.written = named
        newest = _handoff([shared], stated, _date(source, stated))
    written = stated.written or (sessions[-1].stated.written if sessions else None)
    source.warn_of_missing({"author": newest.author, "next step": newest.next, "date": written})
    return FoundFile(path=source.path, kind="handoff", handoffs=(*handoffs, newest))


def _turned_away(source: SourceFile, cause: str) -> FoundFile:
    source.warn(f"{cause}, so no entry is taken from it.")
    return FoundFile(path=source.path, kind="unknown", other=(FoundText(title=None, text=source.text.strip()),))


def _front_matter_blocks(lines: list[Line]) -> list[Block]:
    """Each key as a label. The YAML is never built, so an alias is only text."""
    blocks = [Block(None, LABEL, [])]
    for line in lines:
        if not line.text.startswith((" ", "\t", "-")) and (pair := labelled(line.text)):
            blocks.append(Block(pair[0], LABEL, [line], value=pair[1]))
        else:
            blocks[-1].body.append(line)
    return [block for block in blocks if block.lines]


def _merged(own: Stated, whole: Stated) -> Stated:
    is_later = whole.is_labelled and (whole.date or "")[:10] > (own.date or "")[:10]
    written = whole.written if is_later or not own.written else own.written
    kept = (whole.date or "")[:10] == ((written and written.iso) or "")[:10] and not (own.author and whole.author)
    used = own.used | whole.used if kept and not (own.branch and whole.branch) else own.used
    return Stated(written, True, own.author or whole.author, own.branch or whole.branch, set() if is_later else used)


def _date(source: SourceFile, stated: Stated) -> str | None:
    return stated.date or (source.date(stated.written.written) if stated.written else None)


def _handoff(runs: list[list[Block]], stated: Stated, date: str | None) -> FoundHandoff:
    roles, other = gather([part for blocks in runs for part in read_parts(blocks, stated.used)])
    decisions: list[FoundDecision] = []
    for part in roles.get("decisions", []):
        found, rest = read_decisions(part, stated.author, date)
        decisions += found
        if rest or not found or part.says_more:
            other.append(FoundText(title=part.opening.title, text=text_of(rest)))
    return FoundHandoff(
        author=stated.author,
        date=date,
        branch=stated.branch,
        goal=joined(roles.get("goal", [])),
        state=joined(roles.get("state", [])),
        next=_next_step(roles.get("next", []), [block for blocks in runs for block in blocks]),
        done=joined(roles.get("done", [])),
        abandoned=joined(roles.get("abandoned", [])),
        blockers=joined(roles.get("blockers", [])),
        files=joined(roles.get("files", [])),
        decisions=tuple(decisions),
        other=tuple(other),
    )


def _next_step(parts: list[Passage], blocks: list[Block]) -> str | None:
    text = joined(parts)
    if parts and parts[0].weight > FAINT:
        return text
    passing = next_in_passing(blocks)
    if passing and text:
        return text if passing.splitlines()[0].strip() in text else f"{passing}\n\n{text}"
    return text or passing


def _is_template(path: Path, blocks: list[Block], stated: Stated) -> bool:
    if stated.date and not cue("template", path.stem):
        return False
    lines = [line for block in blocks for line in block.content]
    texts = [line.bare[:300] for line in lines if not line.is_break and not line.fenced]
    values = [pair[1] if (pair := labelled(text)) else text for text in texts]
    blanks = sum(1 for value in values if _BLANK.fullmatch(value))
    if any(cue("template", title) for title in [path.stem, *_titles(blocks)[:1]]):
        in_fences = sum(1 for line in lines if line.fenced and _BLANK.fullmatch(line.bare[:300]))
        if blanks + in_fences >= 3:
            return True
    return blanks >= 3 and blanks > 0.6 * len(values)


def _is_handoff(path: Path, blocks: list[Block], stated: Stated, has_sessions: bool, is_called_one: bool) -> bool:
    roles = {meaning.role for block in blocks if (meaning := block.meaning) and meaning.weight > FAINT}
    is_manual = sum(1 for block in blocks if block.level < LABEL and is_only("manual", block.title or "")) >= 2
    is_signed = stated.is_labelled or stated.author is not None or stated.branch is not None
    tells_of_work = is_signed or has_sessions or bool(roles - {"state", "next"})
    if is_called_one:
        return tells_of_work or not is_manual
    if is_only("other_document", path.stem) or (is_manual and not is_signed):
        return False
    if "next" in roles:
        return len(roles) > 1 or is_signed or has_sessions or len(blocks) == 1
    return len(roles) + is_signed + has_sessions >= 3


def _titles(blocks: list[Block]) -> list[str]:
    """The first heading, and the second where it stands right under the first."""
    headings = [block for block in blocks if block.title and block.level < LABEL][:2]
    return [block.title or "" for block in (headings if headings and headings[0].is_empty else headings[:1])]
