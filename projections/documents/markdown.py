"""Putting an agent's words into Markdown so that they stay words.

They cannot open a section, forge an attribution or a field, close a comment, break a table or inject HTML. All else
is left alone, since these files are read as plain text as often as they are rendered.
"""

import re
from functools import lru_cache

import orjson

from projections.text import clip, visible

# These are compiled on first use, which a read that shows no document never makes.
_SPECIAL = r"""(?x)
    # Every case starts at a mark, or at a word that leads to one. Saying so first spares trying each at each letter.
    (?= [`\[\]|<>&*%\\\#~_:] | (?<!\w)[^\s_*:]{1,201}+[_*:] ) (?:
      (?P<keep>
          (?<!`)`(?:(?!<!--|-->|Σ\.|◌|::\s|\#\#|<[A-Za-z/])[^`|])+`(?!`)    # a harmless code span
        | (?<!!)\[\[(?:(?!GAP|::|\#\#|%%)[^\[\]|<>`\\Σ◌])+\]\](?![(\[:])    # a [[wiki link]]
        | (?<=\w)\[\w{0,9}\](?![(\[:])                                      # an index, as in row[0]
      )
    | (?P<entity> <(?=[A-Za-z/!?]|[^\s<>]*@) | (?<=--)> | &(?=\#?\w+;) )
    | (?P<before_mark> \|(?=\s*(?:Σ\.|◌)) )
    | (?P<field> \b(?:owner|status|branch|updated|received_by|timestamp|context_confirmed|first_action):(?=:) )
    | (?P<path>                                                             # a glob or __init__.py, else read as bold
          (?<![^\s(])(?=[\w./*-]{0,200}?(?:__[^\W_]+__|\*/|/\*))[\w./*-]{1,300}(?<!\.)(?=[.,;:)]{0,3}(?:\s|$))
      )
    | (?P<stars> (?<=/)\*+ | \*{1,2}(?=/|\.\w) ) | (?<!\w)_(?=_[^\W_]+__) | (?<=(?<!\w)_)_(?=[^\W_]+__)
    | %(?=%) | (?<=%)%                                                      # Obsidian's comments
    | [`\[\]|] | \\(?![A-Za-z0-9]) | \#(?=\#) | (?<=\#)\# | ~(?=~) | (?<=~)~ | (?<=:):(?=\s|$)
    )
"""
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
_LABELS = "DECISION|BECAUSE|REJECTED|WITNESS|DATE|RESOLUTION"
_OPENER = rf"^(?:\#(?=\s|$)|[>=]|[-+*_](?=\s)|[-+*_:](?=[-+*_:\s]*$))|^(?:\d{{1,9}}(?=[.)](?:\s|$))|(?:{_LABELS})(?=:))"
_ITEM = r" {0,8}(?:[-*+]|\d{1,9}[.)]) +(?:\[[ xX]\] +)?(?=[^\s*_-]|[*_]{1,2}[^\s*_])"
_FENCE = r"\s*(`{3,}|~{3,})\s*([\w+-]{0,20})\s*"


@lru_cache(maxsize=1024)  # each write renders nearly the same texts as the last
def inline(text: str, words: int | None = None) -> str:
    """Escape text for part of one line, such as a table's cell."""
    escaped = re.sub(_SPECIAL, _escape, clip(text, words))
    opener = re.match(_OPENER, escaped)
    if opener is None:
        return escaped
    return f"{opener[0]}\\{escaped[opener.end() :]}" if escaped[0].isalnum() else f"\\{escaped}"


def block(text: str) -> list[str]:
    """Return the lines for a section's body. Lists, paragraphs and fenced code keep their shape."""
    lines: list[str] = []
    source = iter(visible(text).strip().split("\n"))
    for line in source:
        if fence := re.fullmatch(_FENCE, line):
            inside = []
            for code_line in source:
                if code_line.strip().startswith(fence[1]) and not code_line.strip().strip(fence[1][0]):
                    break
                inside.append(code_line)
            lines += fenced("\n".join(inside), fence[2])
        elif item := re.match(_ITEM, line):
            lines.append(item[0] + inline(line[item.end() :]))
        else:
            lines.append(inline(line))
    return lines


def fenced(text: str, language: str = "") -> list[str]:
    """Return a code block. Each line is indented, so that none reads as a heading in the plain file."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return [f" {fence}{language}", *(f" {line}".rstrip() for line in visible(text).split("\n")), f" {fence}"]


def code(text: str, words: int | None = None) -> str:
    """Show a path or command as code where that is safe, else as escaped text."""
    span = f"`{clip(text, words)}`"
    match = re.fullmatch(_SPECIAL, span)
    return span if match and match["keep"] else inline(text, words)


def yaml_value(text: str) -> str:
    """Return a YAML scalar: plain where that can mean nothing else, and otherwise quoted."""
    plain = re.fullmatch(r"[A-Za-z][\w./-]*|\d{4}-\d\d-\d\d_[\w.-]+", text, re.ASCII)
    if plain and text.lower() not in ("y", "n", "yes", "no", "on", "off", "true", "false", "null"):
        return text
    return orjson.dumps(visible(text)).decode().replace("<", "\\u003c").replace(">", "\\u003e")


def _escape(match: re.Match[str]) -> str:
    found = match[0]
    if match["keep"]:
        return found
    if match["path"]:
        return f"`{found}`"
    if match["entity"]:
        return _ENTITIES[found]
    if match["before_mark"]:
        # A backslash that survives rendering, where a quoted attribution would otherwise look just like a true one.
        return "\\\\\\|"
    if match["field"]:
        return found + ("" if match.string[match.end() + 1 : match.end() + 2] in ("", " ") else "\\")
    if match["stars"] and match.string.find("*") == match.start() and match.string.find("*", match.end()) < 0:
        return found  # alone, it can start no emphasis
    return "".join(f"\\{character}" for character in found)
