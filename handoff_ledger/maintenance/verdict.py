"""What `verify` found, and how to say it: the verdict, then what happened, then what to do."""

import shlex
from dataclasses import asdict, dataclass, field
from typing import Literal

from handoff_ledger.results import Json
from projections.text import clip, plural

Status = Literal["intact", "broken", "changed", "unanchored"]
EXIT_CODES: dict[Status, int] = {"intact": 0, "broken": 3, "changed": 4, "unanchored": 5}

_LISTED = 40
_FILES_LISTED = 8


@dataclass
class Problem:
    """A fault in the ledger, or with `path` a changed file. `removed` has entries, and `added` has lines."""

    kind: str
    message: str
    event: str | None = None
    path: str | None = None
    removed: list[Json] = field(default_factory=list)
    added: list[str] = field(default_factory=list)


@dataclass
class Verdict:
    status: Status
    events: int
    signers: list[str]
    problems: list[Problem]
    remarks: list[str]
    unchecked: list[str]
    """Generated files from elsewhere, which this ledger cannot vouch for."""
    unanchored: int
    first_bad: str | None
    trusted: int
    """How many events, in replay order, come before the first fault."""
    trusted_through: str | None
    quick: bool
    only_pasted_disagree: bool = False
    """Nothing on this machine shows the fault: only a checkpoint from elsewhere does."""
    disagreeing_remote: str | None = None
    """The remote that has a signed history which this copy lacks."""
    choice: str | None = None
    """If the folder holds another ledger than expected, what the operator can do."""
    hidden_home: str | None = None
    """HANDOFF_HOME, if this user may not read it."""

    @property
    def intact(self) -> bool:
        return self.status == "intact"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.status]

    @property
    def headline(self) -> str:
        size = f"{plural(self.events, 'event')}, {plural(len(self.signers), 'signer')}"
        if self.choice:
            return f"This is not the expected ledger. {self.problems[0].message}"
        if self.status == "broken" and self.problems[0].kind == "database_missing":  # as after `git clean`
            return f"Nothing could be verified. {self.problems[0].message}"
        if self.status == "broken":
            return f"The ledger is broken. {self.problems[0].message}"
        if self.status == "changed":
            kind = "files" if self._changed_texts else "generated files"
            several = f"{len(self.problems)} {kind} were changed outside the ledger."
            files = self.problems[0].message if len(self.problems) == 1 else several
            return f"{files} The ledger itself is intact ({size})."
        if self.hidden_home:
            return f"No fault found ({size}), but the anchors cannot be read, so a cut-off end cannot be ruled out."
        if self.status == "unanchored":
            return f"No fault found ({size}), but this machine has no anchor, so a cut-off end cannot be ruled out."
        if self.unchecked:
            return f"The ledger is intact ({size}). Unchecked, since from elsewhere: {', '.join(self.unchecked[:3])}."
        return f"Intact: {size}, and no generated file was changed."

    @property
    def remedy(self) -> str | None:
        if self.disagreeing_remote:
            return f"To take in what that remote has:  handoff sync {self.disagreeing_remote}"
        if self.only_pasted_disagree:
            return "The true events must come from elsewhere:  handoff sync, or handoff repair --from BACKUP_OR_REMOTE"
        if oversize := [problem.path for problem in self.problems if problem.kind == "oversize"]:
            return f"Move {oversize[0]} away, then:  handoff render"
        if tracked := [shlex.quote(problem.path or "") for problem in self.problems if problem.kind == "tracked"]:
            paths = " ".join(tracked[:_FILES_LISTED])
            return f"handoff changes no file that git tracks. To put the edit aside:  git stash push -- {paths}"
        if self.choice:
            return f"Next: {self.choice}"
        if self.hidden_home:
            return f"Outside the sandbox, where {self.hidden_home} can be read:  handoff verify"
        if texts := self._changed_texts:
            return (
                "A changed text is never shown. Restore it from a backup, or delete it and keep the signed facts:  "
                + " ".join(texts[:_FILES_LISTED])
            )
        files = "file" if len(self.problems) == 1 else "files"
        return {
            "broken": "To bring back the true events:  handoff repair",
            "changed": f"To restore the {files} and keep the edit on record:  handoff render",
            "unanchored": "Run `handoff checkpoint` on the machine that wrote the ledger, or find one that you kept. "
            "Then here:  handoff verify --against FILE",
        }.get(self.status)

    @property
    def text(self) -> str:
        details = self._ledger_details() if self.status == "broken" else self._file_details()
        if self.status == "unanchored":
            details = ["Nor can a history that was rewritten and signed again, or another ledger put in its place."]
        if len(self.problems) == 1 and (self.choice or self.problems[0].kind == "database_missing"):
            details = []
        blocks = [[self.headline], details, self.remarks, [self.remedy] if self.remedy else []]
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def as_json(self) -> Json:
        return {**asdict(self), "headline": self.headline, "remedy": self.remedy}

    @property
    def _changed_texts(self) -> list[str]:
        return [shlex.quote(problem.path or "") for problem in self.problems if problem.kind == "captured_text"]

    def _ledger_details(self) -> list[str]:
        lines = [f"  also       {problem.message}" for problem in self.problems[1:]]
        lines += [f"  first bad  {self.first_bad[:8]}"] if self.first_bad else []
        if self.trusted_through:
            which = "all" if self.trusted == self.events else f"the first {self.trusted}"
            lines.append(f"  trusted    {which} of the {self.events} events here, through {self.trusted_through[:8]}")
        return lines or ["  trusted    nothing in this database"]

    def _file_details(self) -> list[str]:
        lines = []
        for problem in self.problems[:_FILES_LISTED]:
            lines += [problem.message] if len(self.problems) > 1 else []
            lines += [f"  removed  {_entry(entry)}" for entry in problem.removed[:_LISTED]]
            if problem.removed[_LISTED:]:
                lines.append(f"  removed  and {len(problem.removed) - _LISTED} more (--json)")
            if len(problem.added) == 1:
                lines.append(f'  added    1 line, author unknown  "{clip(problem.added[0], 24)}"')
            elif problem.added:
                lines.append(f"  added    {plural(len(problem.added), 'line')}, author unknown")
                lines += [f'           "{clip(line, 20)}"' for line in problem.added[:_LISTED]]
                lines += [f"           and {len(problem.added) - _LISTED} more"] if problem.added[_LISTED:] else []
        more = len(self.problems) - _FILES_LISTED
        return lines + ([f"And {plural(more, 'more file')}: handoff verify --json"] if more > 0 else [])


def _entry(entry: Json) -> str:
    if entry["event"] is None:
        return f"{plural(len(entry['lines']), 'line')} of the document's own frame"
    what = f"{entry['type']} {entry['event'][:8]}"
    whose = f"{what} ({entry['author']})" if entry["imported"] else f"{entry['author']}'s {what}"
    return f'{whose}, {entry["when"]}  "{clip(entry["text"], 16)}"'
