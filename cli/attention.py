"""Prints the list of what needs attention, after adding what only `cli` can see: the hosts, hooks and remotes."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial

from cli.connect.connection import Connection
from cli.connect.precommit import PreCommit
from handoff_ledger import Workspace
from handoff_ledger.display import one_line, plural, quote_argument
from handoff_ledger.urgency import Finding, by_topic, by_urgency, rank

_OPERATOR, _ANYONE = "operator", "anyone"
_NEVER_LEFT_OUT = ("this-copy", "setup", "unsent")
"""These kinds are few, and make the rest of the list unreliable."""
_MOST_NAMED = 4
_LONGEST_MESSAGE = 170


class Setup:
    """How this copy is connected, and what is wrong with that."""

    def __init__(self, work: Workspace) -> None:
        self.connected, self.problems = Connection(work).status()
        if hook := PreCommit.in_git(work.root, work.layout.local):
            self.problems += filter(None, [hook.problem()])
        self.remotes = work.remotes()
        faults = [remote["faults"][0] for remote in self.remotes if remote["faults"]]
        self.problems += [{"message": f"At the last sync: {fault}", "remedy": "handoff sync"} for fault in faults]

    def findings(self) -> list[Finding]:
        found = [("setup", _OPERATOR, one["message"], one["remedy"]) for one in self.problems]
        if unsent := max((remote["waiting"] for remote in self.remotes), default=0):
            found.append(("unsent", _ANYONE, f"{plural(unsent, 'event')} not sent.", "handoff sync"))
        return [
            {"kind": kind, "id": None, "message": text, "remedy": fix, "who": who, "command": fix, "topic": kind}
            for kind, who, text, fix in found
        ]


def whole_list(
    work: Workspace, at: str | None = None, setup: Setup | None = None, *, private: bool = True
) -> list[Finding]:
    findings = work.audit(at=at, private=private)
    return [*findings, *((setup or Setup(work)).findings() if at is None else ())]


def waiting_for(findings: Sequence[Finding], reader: str | None) -> list[Finding]:
    """Pick a reader's own items. A reader who gives no name is shown the operator's."""
    return [one for one in findings if one["who"] == (reader or _OPERATOR)]


def waits(count: int, reader: str | None) -> str:
    amount = f"{count} things wait" if count > 1 else "1 thing waits" if count else "nothing waits"
    return f"{amount} for {'you' if reader else 'the operator'}"


def whose(finding: Finding) -> str:
    """Introduce a finding's command. The MCP server leaves the operator's as they are, going by these words."""
    return {None: "", _OPERATOR: "for the operator to run: "}.get(finding["who"], f"for {finding['who']}: ")


def in_folder(command: str, folder: str) -> str:
    """Make a command work from anywhere."""
    start = f"handoff -C {quote_argument(folder, 'FOLDER')} "
    return re.sub(r"(?:^|(?<=: ))handoff ", lambda _: start, command)


def in_full(findings: Sequence[Finding], most_each: int | None) -> str:
    """Return the text of `audit`."""
    lines = [f"{plural(len(findings), 'thing')} to attend to." if findings else "Nothing needs attention."]
    for topic, found in by_topic(findings).items():
        shown = found[:most_each]
        lines += ["", f"{topic} ({len(found)})"]
        lines += [f"  {one['message']}\n    → {whose(one)}{one['command']}" for one in shown]
        lines += [f"  and {len(found) - len(shown)} more: handoff audit --all"] if len(found) > len(shown) else []
    return "\n".join(lines)


def in_brief(name: str, findings: Sequence[Finding], reader: str | None, most: int, folder: str = "") -> list[str]:
    """Return a verdict, then about `most` items with the reader's first, then a count of the rest.

    With `folder`, only the reader's own are spelt out, in commands that name that folder.
    """
    if not findings:
        return [f"{name}: nothing is waiting."]
    me = reader or _OPERATOR
    counts = Counter(one["who"] for one in findings)
    notices, yours = counts.pop(None, 0), counts.pop(me, 0)
    others = _some([(count, f"for {who}") for who, count in counts.most_common()], "for others")
    others += [plural(notices, "notice")] * bool(notices)
    lines = [f"{name}: {waits(yours, reader)}{'; ' if others else ''}{', '.join(others)}."]

    ranked = by_urgency(waiting_for(findings, reader) if folder else findings, me)
    by_rank = partial(rank, reader=me)
    always = [one for one in ranked if one["kind"] in _NEVER_LEFT_OUT and not folder]
    shown = sorted([*always, *[one for one in ranked if one not in always][: max(1, most - len(always))]], key=by_rank)
    for one in shown:
        command = in_folder(one["command"], folder) if folder else one["command"]
        if one["kind"] in _NEVER_LEFT_OUT:
            lines.append(f"  {one['message']} Next: {command}")
        else:
            message = one_line(one["message"])
            message = message if len(message) <= _LONGEST_MESSAGE else f"{message[:_LONGEST_MESSAGE]}…"
            lines += [f"  {one['topic']}: {message}", f"    → {whose(one) * (one['who'] != me)}{command}"]
    if rest := Counter(one["topic"] for one in sorted(findings, key=by_rank) if not any(one is each for each in shown)):
        counted = ", ".join(_some([(count, topic) for topic, count in rest.items()], "others"))
        fetch = in_folder("handoff audit", folder) if folder else "handoff audit"
        lines.append(f"  {'Also' if shown else 'Open'}: {counted}. See: {fetch}")
    return lines


def _some(counts: list[tuple[int, str]], rest: str) -> list[str]:
    more = sum(count for count, _ in counts[_MOST_NAMED:])
    return [f"{count} {words}" for count, words in counts[:_MOST_NAMED]] + [f"{more} {rest}"] * bool(more)
