"""A generated HANDSHAKE.md or one of its overflow pages. A signed line is an entry, and the rest is the frame."""

import re
from collections import defaultdict
from dataclasses import asdict, replace
from typing import Any, cast

from handoff_ledger.importers import found
from handoff_ledger.importers.parse.entries import Stamp, take_stamp
from handoff_ledger.importers.parse.outline import BULLET, Line
from handoff_ledger.importers.parse.source import SourceFile
from handoff_ledger.importers.parse.vocabulary import HANDSHAKE_SECTIONS, role_of
from handoff_ledger.importers.readers.generated.marks import signature, state_of, without_evidence
from handoff_ledger.importers.readers.handshake.sections import read_roster

_DISPUTE = re.compile(
    r"\[[^\]]+\] \[[^\]]+\] CONTRADICTS \[.{0,200}?\] by \[(?P<against>[^\]]+)\]: "
    r"(?:(?P<claim>.*?) \(`(?P<origin>[0-9a-f]{8})`(?:, since \w+)?\)|(?P<gone>.*?)) vs (?P<evidence>.*)"
)
# The sections in which the frame has no items of its own.
_LISTS = ("manifold", "primer", "genesis", "manifest", "orders", "own")
_LABELS = ("DECISION", "BECAUSE", "REJECTED", "WITNESS")


def read_entries(source: SourceFile, *, is_edited: bool) -> found.FoundFile:
    kept: dict[str, list[Any]] = defaultdict(list)
    project = None
    for section in source.outline.sections:
        title = section.title or ""
        role = "own" if title.startswith("APPEND") else role_of(title, HANDSHAKE_SECTIONS)
        if title.startswith("HANDSHAKE — "):
            project = found.FoundProject(line=1, name=title.removeprefix("HANDSHAKE — "))
        lines = [line for line in section.body if line.text.strip()]
        if role == "protocol" and project and lines and not lines[0].text.startswith("The operator, "):
            project = replace(project, about=lines[0].text)
        if role == "roster":
            agents = read_roster([line for line in lines if line.text.startswith("|")], source)[0]
            kept["agents"] += [replace(agent, name=agent.name.partition(" (")[0]) for agent in agents]
        above: list[str] = []
        for line in lines if role else ():
            if signed := signature(line.text):
                _take(kept, role or "", signed[0], above, {**signed[1], "line": line.number}, signed[2])
                above = []
            elif is_edited and role in _LISTS and not line.fenced and line.text[0] != " " and BULLET.match(line.text):
                _take_added(kept, role or "", line, source)
            else:
                above.append(line.text.rstrip())
    entries: dict[str, Any] = {kind: tuple(listed) for kind, listed in kept.items()}
    return found.FoundFile(path=source.path, kind="handshake", project=project, **entries)


def _take_added(kept: dict[str, list[Any]], role: str, line: Line, source: SourceFile) -> None:
    text, stamp, _ = take_stamp(line.bare, line.number, source)
    stamp = stamp or Stamp()
    if text and role == "orders":
        kept["orders"].append(found.FoundOrder(line=line.number, author=stamp.author, date=stamp.date, text=text))
    elif text:
        section = cast(found.ClaimSection, role)
        kept["claims"].append(found.FoundClaim(line=line.number, **asdict(stamp), text=text, section=section))


def _take(kept: dict[str, list[Any]], role: str, text: str, above: list[str], by: dict[str, Any], marked: str) -> None:
    if role == "decisions":
        said = {label: [one[len(label) + 2 :] for one in above if one.startswith(f"{label}: ")] for label in _LABELS}
        options = (option.partition(" — ") for option in said["REJECTED"])
        decision = found.FoundDecision(
            **by,
            text="".join(said["DECISION"]),
            state=state_of(marked),
            because="".join(said["BECAUSE"]),
            rejected=tuple(found.FoundAlternative(option=option, why=why or None) for option, _, why in options),
            witnesses=tuple(name for names in said["WITNESS"] for name in names.split(", ")),
        )
        kept["decisions"].append(decision)
    elif role == "gaps":
        holder = "".join(above[-1:]).removeprefix("[GAP — needs recovery from ").removesuffix("]")
        kept["gaps"].append(found.FoundGap(**by, text=text, recover_from=holder))
    elif role == "contradictions":
        disputes = kept["contradictions"]
        if text.startswith("RESOLUTION: ") and disputes:
            resolution = found.FoundResolution(**by, text=text.removeprefix("RESOLUTION: "))
            disputes[-1] = replace(disputes[-1], resolution=resolution)
        elif match := _DISPUTE.fullmatch(text):
            evidence, support = without_evidence(match["evidence"])
            dispute = found.FoundContradiction(
                **by,
                claim_text=match["claim"] or match["gone"] or "",
                evidence=evidence,
                support=support,
                claim_author=None if match["against"] == "unknown" else match["against"],
                claim_origin=match["origin"],
            )
            disputes.append(dispute)
    elif role == "orders":
        order = without_evidence(text.removeprefix("- ").removeprefix("NOT IN FORCE: "))[0]
        kept["orders"].append(found.FoundOrder(**by, text=order))
    elif not re.match(r"- \*\*(?:Awaits an ACK from|Next step for) ", text):  # a seam comes in from its own file
        section = cast(found.ClaimSection, role)
        text, support = without_evidence(text[2:])
        claim = found.FoundClaim(**by, text=text, evidence=support, section=section, state=state_of(marked))
        kept["claims"].append(claim)
