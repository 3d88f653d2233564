"""Finds transcripts in the hosts' own folders.

Where a host names its folders for the project, no other project's file is opened. Elsewhere only a file's first
records are read.
"""

import os
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from handoff_ledger.transcripts.formats import open_transcripts
from handoff_ledger.transcripts.turns import Transcript
from ledger.disk import names_in

_LONGEST_CLAUDE_NAME = 200
_CODEX_IDS_WITHIN = 2048


def of_project(roots: Sequence[str | Path]) -> list[Transcript]:
    """Return the transcripts of the sessions that began in or below one of `roots`, with their sub-agents'."""
    folders = _spellings(roots)
    opened = _open([*_claude_files(folders), *_codex_files(), *_opencode_databases()])
    opened += _copilot_sessions()
    sessions = {(found.host, found.session) for found in opened if _is_within(found.folder, folders)}
    # A sub-agent may work elsewhere, and still belongs to its session.
    ours = [found for found in opened if (found.host, found.session) in sessions]
    for folder, files in (*_gemini_projects(folders), *_cursor_projects(folders)):
        for found in _open(files):
            found.folder = found.folder or folder
            ours.append(found)
    return sorted(ours, key=lambda found: bool(found.subagent))


def of_session(host: str, session: str, path: str | Path | None = None) -> list[Transcript]:
    """Return one session's transcripts, its own first. `path` is the transcript that a hook was given, if any."""
    if not re.fullmatch(r"\w[\w.-]{0,200}", session):
        return _open([Path(path)] if path else [])
    given = [Path(path)] if path and os.path.isfile(path) else []
    if host == "opencode":
        from handoff_ledger.transcripts.opencode import sessions_in

        return [found for database in _opencode_databases() for found in sessions_in(database, session)]
    if host == "claude":
        own = given or _glob(_claude_projects(), f"*/{session}.jsonl")
        files = [file for main in own for file in (main, *_glob(main.with_suffix(""), "subagents/**/agent-*.jsonl"))]
    elif host == "codex":
        files = _codex_session(session, given)
    elif host == "gemini":
        chats = [file.parent for file in given] or [project / "chats" for project in _gemini_folders()]
        patterns = f"session-*-{session[:8]}.json*", f"{session}/*.json*"
        files = _without_converted([*given, *(file for folder in chats for file in _glob(folder, *patterns))])
    elif host == "copilot":
        files = given or _glob(_copilot_state(), f"{session}/events.jsonl")
    elif host == "cursor":
        patterns = f"*/agent-transcripts/{session}/{session}.jsonl", f"*/agent-transcripts/{session}.jsonl"
        own = given or _glob(_cursor_folder(), *patterns)
        files = [*own, *(file for main in own if main.parent.name == session for file in _glob(main.parent, "*/*"))]
    else:
        files = given
    ours = [found for found in _open(files) if found.session == session or found.path in given]
    return sorted(ours, key=lambda found: bool(found.subagent))


def _claude_projects() -> Path:
    return _home("CLAUDE_CONFIG_DIR", "~/.claude") / "projects"


def _claude_files(folders: Sequence[str]) -> Iterator[Path]:
    """Yield the files that may be the project's. A sibling's name can begin alike, so the caller checks each."""
    names = tuple(_hyphenated(folder + "/")[:_LONGEST_CLAUDE_NAME] for folder in folders)
    for project in _glob(_claude_projects(), "*"):
        if (project.name.lower() + "-").startswith(names):
            yield from _glob(project, "*.jsonl", "*/subagents/**/agent-*.jsonl")


def _codex_files() -> list[Path]:
    return _glob(_home("CODEX_HOME", "~/.codex"), "sessions/**/rollout-*.jsonl", "archived_sessions/rollout-*.jsonl")


def _codex_session(session: str, given: list[Path]) -> list[Path]:
    """A sub-agent's file is begun later than its root's, and names the root near its start.

    Files lie in sessions/YEAR/MONTH/DAY. Those days are searched from the newest, back to the root's own.
    """
    files = [*given]
    dated = [file.parents[3] for file in given if file.match("sessions/*/*/*/*")]
    sessions = dated[0] if dated else _home("CODEX_HOME", "~/.codex") / "sessions"
    # A version 7 UUID begins with its time, here in steps of 4.7 hours. Files are named by a local time.
    too_old = f"{int(session[:6], 16) - 6:06x}" if re.match("[0-9a-f]{8}-....-7", session) else ""
    for file in _newest_first(sessions, depth=4):
        if file.stem.endswith(session):
            return [file, *files]
        if file.stem[-36:] < too_old:
            break
        with suppress(OSError), file.open("rb", buffering=0) as opened:
            if session.encode() in opened.read(_CODEX_IDS_WITHIN):
                files.insert(0, file)
    return [*_glob(sessions.parent, f"archived_sessions/rollout-*{session}.jsonl"), *files]


def _newest_first(folder: Path, depth: int) -> Iterator[Path]:
    for name in reversed(names_in(folder)):
        yield from _newest_first(folder / name, depth - 1) if depth > 1 else [folder / name]


def _gemini_folders() -> list[Path]:
    """List Gemini CLI's project folders. In its macOS sandbox, it writes to the cache folder."""
    return _glob(_home("GEMINI_CLI_HOME", "~"), ".gemini/tmp/*", ".cache/.gemini/tmp/*")


def _gemini_projects(folders: Sequence[str]) -> Iterator[tuple[str, list[Path]]]:
    """Yield each project's folder and transcripts. A file gives the folder's path, or in older releases a hash."""
    hashed = {sha256(os.fsencode(folder)).hexdigest(): folder for folder in folders}
    for project in _gemini_folders():
        folder = hashed.get(project.name, "")
        with suppress(OSError):
            folder = os.fsdecode((project / ".project_root").read_bytes()).strip()
        if _is_within(folder, folders):
            yield folder, _without_converted(_glob(project, "chats/**/*.json*"))


def _without_converted(files: list[Path]) -> list[Path]:
    """Leave out each JSON file that Gemini CLI copied to JSONL when it resumed the session."""
    return [
        file for file in files if file.suffix == ".jsonl" or (file.suffix == ".json" and not Path(f"{file}l").exists())
    ]


def _copilot_state() -> Path:
    return _home("COPILOT_HOME", "~/.copilot") / "session-state"


def _copilot_sessions() -> Iterator[Transcript]:
    """Open every session. Older releases name its folder only in a file beside the transcript."""
    for found in _open(_glob(_copilot_state(), "*/events.jsonl")):
        if not found.folder:
            with suppress(OSError):
                named = re.search(rb"(?m)^cwd: (.+)", found.path.with_name("workspace.yaml").read_bytes())
                found.folder = os.fsdecode(named[1]).strip("\r'\"") if named else ""
        yield found


def _cursor_folder() -> Path:
    return Path(os.path.expanduser("~/.cursor/projects"))


def _cursor_projects(folders: Sequence[str]) -> Iterator[tuple[str, list[Path]]]:
    """Yield each project's folder and transcripts. Only the folders on disk tell bakery/old from bakery-old."""
    for project in _glob(_cursor_folder(), "*"):
        name = _words(project.name)
        for folder in folders:
            own = _words(folder)
            if name == own or name.startswith(own + "-"):
                named = [folder] if name == own else [*_folders_named(name, os.path.dirname(folder))]
                if named and all(_is_within(found, folders) for found in named):
                    yield named[0], _glob(project, "agent-transcripts/**/*.jsonl")
                    break


def _folders_named(name: str, parent: str) -> Iterator[str]:
    for child in _glob(Path(parent), "*/"):
        words = _words(str(child))
        if words == name:
            yield str(child)
        elif name.startswith(words + "-") and not child.is_symlink():
            yield from _folders_named(name, str(child))


def _opencode_databases() -> list[Path]:
    """List OpenCode's databases, one for each release channel. It uses the XDG folders on every system."""
    data = _home("XDG_DATA_HOME", "~/.local/share") / "opencode"
    named = data / os.environ.get("OPENCODE_DB", "")
    return [named] if os.path.isfile(named) else _glob(data, "opencode*.db")


def _home(variable: str, default: str) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default))


def _glob(folder: Path, *patterns: str) -> list[Path]:
    with suppress(OSError):
        return sorted(file for pattern in patterns for file in folder.glob(pattern))
    return []


def _open(files: Iterable[Path]) -> list[Transcript]:
    found: list[Transcript] = []
    for file in dict.fromkeys(files):
        with suppress(OSError):  # a host may delete an old session at any moment
            found += open_transcripts(file)
    return found


def _spellings(roots: Sequence[str | Path]) -> list[str]:
    """Each root as given and with its links followed. On macOS, /tmp and /var are links into /private."""
    real = [os.path.realpath(root) for root in roots]
    short = (root.removeprefix("/private") for root in real)
    linked = (root for root in short if os.path.realpath(root) in real)
    return list(dict.fromkeys([*map(os.path.abspath, roots), *real, *linked]))


def _is_within(folder: str, roots: Sequence[str]) -> bool:
    folder = folder.removeprefix("\\\\?\\")
    if not os.path.isabs(folder) or "\0" in folder:
        return False
    prefixes = tuple(map(_comparable, roots))
    return _comparable(folder).startswith(prefixes) or _comparable(os.path.realpath(folder)).startswith(prefixes)


def _comparable(folder: str) -> str:
    plain = os.path.join(os.path.normpath(folder), "")
    return unicodedata.normalize("NFC", plain).lower() if sys.platform in ("darwin", "win32") else plain


def _hyphenated(path: str) -> str:
    """Replace all but letters and digits as JavaScript does, where a character such as an emoji counts twice."""
    composed = unicodedata.normalize("NFC", path)
    return re.sub("[^A-Za-z0-9]", lambda found: "--" if found[0] > "\uffff" else "-", composed).lower()


def _words(path: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", path.lower()))
