"""Finds the failure that a pipeline hides: the shell gives `pytest | tail` the exit status of `tail`.

`set -o pipefail` will not do. dash and cmd lack it, it fails `yes | head`, and it makes `! pytest | grep FAILED` pass.
So each command before a `|` is wrapped to write its status to a file, and the shell's own logic is left as it was.
"""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

_SIGPIPE = "141"
_ENDLESS = 1 << 24
"""When a reader such as `head` stops, the rest is discarded so that the writer can finish, up to this many bytes."""

_TOKEN = re.compile(
    r"""(?P<skip>[ \t]+|\\\n|\#.*)
    |(?P<operator>&&|\|\||\|&?|&(?!>)|function[ \t]+\w+|\(\s*\)|[;\n()])
    |(?P<word>\[\[\s.*?\s\]\]|\d*<<-?[ \t]*(?P<heredoc>[^\s;&|()<>]+))""",
    re.VERBOSE,
)
_PIECE = re.compile(r"""\\.|'[^']*'|`(?:\\.|[^`\\])*`|\$\{[^}]*\}|[<>][&|]|&>|[^\s;&|()]""", re.DOTALL)
_OPENERS = {"(": ")", "{": "}", "if": "fi", "for": "done", "while": "done", "until": "done", "case": "esac"}
_CONDITIONS = ("if", "elif", "while", "until")
_CMD_TOKEN = re.compile(r'"[^"]*"?|\^.|[<>]&|&&|\|\||.', re.DOTALL)

Span = tuple[int, int]


@dataclass
class _Block:
    """A list of commands that is being read: the whole script, or the inside of a loop, a group or the like."""

    closer: str = ""
    is_condition: bool = False  # its failure is an answer that the script asked for
    is_negated: bool = False
    start: int | None = None  # of the command being read
    stages: list[Span] = field(default_factory=list)


def watched_in_sh(command: str, report: str) -> str:
    """Return the command with its pipelines made to write to the file `report`, for `hidden_failure` to read."""
    append, inserts = f">>{shlex.quote(report)}", []
    for number, stages in enumerate(_pipelines(command)):
        for index, (start, end) in enumerate(stages):
            steps = [f"echo {number}.{index} $? {append}"] if stages[index + 1 :] else []
            if index:
                is_endless = f"[ $(command -p head -c {_ENDLESS} | command -p wc -c) -eq {_ENDLESS} ]"
                steps += ["exec >/dev/null 2>&1", f"if {is_endless}; then echo {number}.{index - 1} cut {append}; fi"]
            inserts += [(start, f"( trap {shlex.quote('; '.join(steps))} EXIT; ( "), (end, " ) )")]
    return _with_inserts(command, inserts)


def watched_in_cmd(command: str, report: str) -> str:
    """The same for Windows' cmd, which can tell only that a command failed. Brackets there cannot be nested safely."""
    inserts, start = [], 0
    for token in _CMD_TOKEN.finditer(command):
        if token[0] in ("(", ")"):
            return command
        if token[0] == "|":
            inserts += [(start, "("), (token.start(), f' || >>"{report}" echo {start} 1)')]
        if token[0] in ("|", "&", "&&", "||"):
            start = token.end()
    return _with_inserts(command, inserts)


def hidden_failure(report: str) -> int:
    """Return the first failing status in a report, or 0. A command that was cut off by its reader has not failed."""
    rows = [row for line in report.splitlines() if len(row := line.split()) == 2]
    cut = {stage for stage, status in rows if status == "cut"}
    return next((int(status) for stage, status in rows if stage not in cut and status not in ("0", _SIGPIPE)), 0)


def _with_inserts(command: str, inserts: list[tuple[int, str]]) -> str:
    for at, text in sorted(inserts, reverse=True):
        command = command[:at] + text + command[at:]
    return command


def _pipelines(command: str) -> Iterator[list[Span]]:
    """Yield the commands of each pipeline, unless it is negated, a condition, in a `case` or in the background."""
    blocks, end = [_Block()], 0
    for text, (start, after), is_operator in [*_tokens(command), ("\n", (0, 0), True)]:
        block = blocks[-1]
        is_syntax = is_operator or block.start is None
        if is_syntax and text in _OPENERS:
            block.start = start if block.start is None else block.start
            blocks.append(_Block(_OPENERS[text], text in _CONDITIONS))
        elif is_operator or (is_syntax and text == block.closer):
            if block.start is not None:
                block.stages.append((block.start, end))
            elif text == "\n" and block.stages:
                continue  # a pipeline may go on in the next line
            block.start = None
            if not text.startswith("|") or text == "||":
                is_exempt = any(each.is_condition or each.is_negated or each.closer == "esac" for each in blocks)
                if block.stages[1:] and text != "&" and not is_exempt:
                    yield block.stages
                block.stages, block.is_negated = [], False
            if text == block.closer:
                blocks.pop()
        elif is_syntax and text in ("then", "else", "elif", "do"):
            block.is_condition = text in _CONDITIONS
        elif is_syntax and text == "!":
            block.is_negated = True
        elif is_syntax:
            block.start = start
        end = after


def _tokens(command: str) -> Iterator[tuple[str, Span, bool]]:
    """Yield each word and operator, its place, and whether it is an operator. Here-documents are passed over."""
    at, delimiters = 0, []
    while at < len(command):
        found = _TOKEN.match(command, at)
        start, at = at, found.end() if found else max(_word_end(command, at), at + 1)
        if not (found and found["skip"]):
            yield command[start:at], (start, at), bool(found and found["operator"])
        if found and found["heredoc"]:
            delimiters.append(re.sub(r"""['"\\]""", "", found["heredoc"]))
        while delimiters and command[start] == "\n":
            last_line = re.compile(rf"^\t*{re.escape(delimiters.pop(0))}$", re.MULTILINE).search(command, at)
            at = last_line.end() if last_line else len(command)


def _word_end(command: str, at: int) -> int:
    """Return where a word ends. It takes in quotations and `$(…)`, which nest."""
    closers: list[str] = []
    while at < len(command):
        character, is_quoted = command[at], closers[-1:] == ['"']
        if closers and character == closers[-1]:
            closers.pop()
        elif character == '"':
            closers.append('"')
        elif character == "(" and (command[at - 1] == "$" or (closers and not is_quoted)):
            closers.append(")")
        elif (piece := _PIECE.match(command, at)) and not (is_quoted and character == "'"):
            at = piece.end() - 1
        elif not closers:
            break
        at += 1
    return at
