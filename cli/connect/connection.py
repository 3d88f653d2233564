"""Connects and disconnects hosts, and reports what is wrong with a connection."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from cli.connect.additions import Addition, Hooks, IgnoreRules, Instructions, JsonServer, TomlServer
from cli.connect.committed import committed_rules
from cli.connect.editor import Editor
from cli.connect.opencode import OpenCodeServer, Plugin
from cli.hooks.health import health
from cli.hosts import detected_hosts
from handoff_ledger import Workspace
from handoff_ledger.attributes import install_attributes, remove_attributes
from handoff_ledger.errors import TooLarge
from handoff_ledger.files import read_limited
from handoff_ledger.ignoring import document_rules, keep_ignored
from handoff_ledger.setup.index import Index

NOT_ON_PATH = {
    "message": "`handoff` is not on PATH, so the hosts and git cannot start it.",
    "remedy": "put it on PATH, for example by installing it with pipx or uv tool",
}


class Host(NamedTuple):
    """Where a host keeps its settings, how to tell that it is in use, and what it asks of the user."""

    title: str
    programs: tuple[str, ...]
    settings: dict[str, tuple[Addition, ...]]
    instructions: tuple[str, ...]
    """The usual file, then those that are used instead if they exist."""
    by_hand: str
    personal_server: str
    """How to add the server outside the project. The dashes are quoted, or PowerShell may drop them."""


HOSTS = {
    "claude": Host(
        "Claude Code",
        ("claude",),
        {".mcp.json": (JsonServer("claude", type="stdio"),), ".claude/settings.json": (Hooks("claude"),)},
        ("CLAUDE.md", ".claude/CLAUDE.md"),
        "restart it here, trust the folder, and approve the handoff server (/mcp).",
        'claude mcp add --scope local handoff "--" handoff mcp --as claude',
    ),
    "codex": Host(
        "Codex",
        ("codex",),
        {".codex/config.toml": (TomlServer("codex"),), ".codex/hooks.json": (Hooks("codex"),)},
        ("AGENTS.md", "AGENTS.override.md"),
        "restart it here, trust the project, and trust the new hooks in /hooks; it skips them until then.",
        'codex mcp add handoff "--" handoff mcp --as codex',
    ),
    "gemini": Host(
        "Gemini CLI",
        ("gemini",),
        {".gemini/settings.json": (JsonServer("gemini"), Hooks("gemini"))},
        ("GEMINI.md",),
        "restart it here, and trust the folder if it asks.",
        'gemini mcp add --scope user handoff handoff mcp "--" --as gemini',
    ),
    "cursor": Host(
        "Cursor",
        ("cursor", "cursor-agent"),
        {".cursor/mcp.json": (JsonServer("cursor", type="stdio"),), ".cursor/hooks.json": (Hooks("cursor"),)},
        ("AGENTS.md",),
        "trust the workspace, and enable the handoff server in its MCP settings.",
        "in ~/.cursor/mcp.json, add a server that runs `handoff mcp --as cursor`",
    ),
    "copilot": Host(
        "Copilot CLI",
        ("copilot",),
        {".github/mcp.json": (JsonServer("copilot", type="stdio"),), ".github/hooks/handoff.json": (Hooks("copilot"),)},
        ("AGENTS.md",),
        "restart it here, and trust the folder.",
        'copilot mcp add handoff "--" handoff mcp --as copilot',
    ),
    "opencode": Host(
        "OpenCode",
        ("opencode",),
        {"opencode.json": (OpenCodeServer(),), ".opencode/plugins/handoff.js": (Plugin(),)},
        ("AGENTS.md",),
        "restart it here.",
        "in ~/.config/opencode/opencode.json, add a server that runs `handoff mcp --as opencode`",
    ),
}
# Files that a host reads as well as the project's usual one. Codex's AGENTS.override.md would hide AGENTS.md.
_LOCAL = {
    "opencode.json": ".opencode/opencode.json",
    "opencode.jsonc": ".opencode/opencode.json",
    ".claude/settings.json": ".claude/settings.local.json",
    "CLAUDE.md": "CLAUDE.local.md",
    ".claude/CLAUDE.md": "CLAUDE.local.md",
}
# Claude Code's file of servers. Where it exists, Copilot CLI reads it in place of .github/mcp.json.
_SHARED_SERVERS = ".mcp.json"
_Edit = Callable[[Editor, str, Sequence[Addition]], bool]


def in_use(root: Path) -> list[str]:
    """The hosts that this project has files of, that are installed, or that we run inside."""
    found = []
    for name, host in HOSTS.items():
        signs = [root / f".{name}", root / f"{name.upper()}.md", Path.home() / f".{name}"]
        if name == "opencode":
            signs += [root / "opencode.json", root / "opencode.jsonc", Path.home() / ".config/opencode"]
        if name == "copilot":
            signs += [root / ".github/copilot-instructions.md", root / ".github/copilot"]
        if name in detected_hosts() or any(map(os.path.exists, signs)) or any(map(shutil.which, host.programs)):
            found.append(name)
    return found


def _settings(root: Path, name: str) -> dict[str, tuple[Addition, ...]]:
    """A host's settings files. OpenCode reads both of its own, so an existing .jsonc is used unless .json has ours."""
    settings, jsonc = HOSTS[name].settings, root / "opencode.jsonc"
    if name == "copilot" and os.path.lexists(root / _SHARED_SERVERS):
        return {**settings, _SHARED_SERVERS: HOSTS["claude"].settings[_SHARED_SERVERS]}
    if name != "opencode" or not os.path.lexists(jsonc):
        return settings
    if _may_hold_ours(root / "opencode.json") and not _may_hold_ours(jsonc):
        return settings
    return {"opencode.jsonc" if path == "opencode.json" else path: added for path, added in settings.items()}


def _instruction_file(root: Path, name: str) -> str:
    usual, *others = HOSTS[name].instructions
    # Codex reads its override in place of the usual file. Claude Code reads both of its own.
    preferred = [*others, usual] if name == "codex" else [usual, *others]
    return next((path for path in preferred if os.path.lexists(root / path)), usual)


def _files(root: Path, name: str) -> dict[str, tuple[Addition, ...]]:
    path = _instruction_file(root, name)
    # Claude Code stops reading AGENTS.md once there is a CLAUDE.md, so one that we create imports it.
    hides = path == "CLAUDE.md" and not os.path.lexists(root / path)
    return {**_settings(root, name), path: (Instructions(hides_agents_file=hides),)}


def _local_file(root: Path, path: str, additions: Sequence[Addition]) -> tuple[str, Sequence[Addition]]:
    """The file that a private project uses in place of `path`: the host's own local one, if it has one."""
    if _LOCAL.get(path) != "CLAUDE.local.md":
        return _LOCAL.get(path, path), additions
    hides = not any(os.path.lexists(root / name) for name in (*HOSTS["claude"].instructions, "CLAUDE.local.md"))
    return "CLAUDE.local.md", (Instructions(hides_agents_file=hides),)


class Connection:
    """In a private project it works in every worktree, since git carries the settings to none of them."""

    def __init__(self, work: Workspace, *, dry_run: bool = False, private: bool = False) -> None:
        self.work = work
        self.dry_run = dry_run
        self.private = private or work.layout.is_private
        self.roots = [tree.root for tree in work.layout.worktrees()] if self.private else [work.root]
        self.changed: dict[str, str] = {}
        """Each file that was changed, and what was added to it or taken from it."""
        self.targets: list[str] = []
        """The same files, with links followed."""
        self.hosts: list[str] = []
        """The hosts to whose files something was added."""
        self.left_alone: dict[str, str] = {}
        """Each file that could not be changed, and why."""
        self.kept_private: dict[str, str] = {}
        """Each file that was not changed because git would see it, with why and what to do instead."""

    def add(self, names: Sequence[str]) -> None:
        if names and not self.dry_run:
            self.work.enrol(*names)
        for name in names:
            for root in self.roots:
                for path, additions in self._wanted(root, name).items():
                    if self.private and not self.dry_run and not self._hide(root, path):
                        continue
                    if self._apply(root, Editor.add, path, additions) and name not in self.hosts:
                        self.hosts.append(name)

    def remove(self, names: Sequence[str]) -> None:
        staying = [name for name in self.connected() if name not in names]
        for root in self.roots:
            still_read = {os.path.realpath(root / _instruction_file(root, name)) for name in staying}
            for name in names:
                blocks = [path for path in HOSTS[name].instructions if os.path.realpath(root / path) not in still_read]
                files = {**_settings(root, name), **dict.fromkeys(blocks, (Instructions(),))}
                if {"claude", "copilot"} & set(staying):
                    files.pop(_SHARED_SERVERS, None)
                if self.private:
                    files |= {_LOCAL[path]: additions for path, additions in files.items() if path in _LOCAL}
                    files = {path: files[path] for path in files if not self._is_tracked(root, path)}
                for path, additions in files.items():
                    if _may_hold_ours(root / path):
                        self._apply(root, Editor.remove, path, additions)
        if self.private:
            gone = [path for path in self.targets if not any(_may_hold_ours(root / path) for root in self.roots)]
            keep_ignored(self.work.layout, no_longer=gone)

    def ignore_documents(self, *, remove: bool = False) -> None:
        """Put rules for the generated files in .gitignore, for teammates who lack the product, or take them out."""
        rules = IgnoreRules(document_rules(self.work.layout))
        self._apply(self.work.root, Editor.remove if remove else Editor.add, ".gitignore", (rules,))

    def in_use(self) -> list[str]:
        return list(dict.fromkeys(name for root in self.roots for name in in_use(root)))

    def protect_documents(self, *, remove: bool) -> None:
        """Keep git and Prettier from changing committed documents. That ends when the last host is disconnected."""
        layout, root = self.work.layout, self.work.root
        if (self.private or self.connected()) if remove else layout.ignores_documents:
            return
        with self.noting_faults("git's info/attributes"):
            (remove_attributes if remove else install_attributes)(layout)
        for path, rules in committed_rules(self.work, remove=remove).items():
            if not remove or _may_hold_ours(root / path):
                self._apply(root, Editor.remove if remove else Editor.add, path, (rules,))

    def connected(self) -> list[str]:
        return [name for name in HOSTS if self._is_connected(name)]

    def status(self) -> tuple[dict[str, Any], list[dict[str, str]]]:
        """Return when each connected host's hooks last ran, and a list of problems."""
        ran, faults = health(self.work.layout.local)
        connected = {name: {"hooks": ran.get(name, {})} for name in self.connected()}
        problems = [problem for name in connected for problem in self._problems(name)]
        if connected and not shutil.which("handoff"):
            problems.append(NOT_ON_PATH)
        for fault in faults:
            message = f"{fault['host']}'s {fault['event']} hook failed: {fault['message']}"
            problems.append({"message": message, "remedy": fault["remedy"] or "handoff verify"})
        return connected, problems

    @contextmanager
    def noting_faults(self, path: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, OSError) as error:
            self.left_alone[path] = _cause(error)

    def _editor(self, root: Path) -> Editor:
        return Editor(root, self.work.layout.local, dry_run=self.dry_run)

    def _shown(self, root: Path, path: str) -> str:
        return path if root == self.work.root else str(root / path)

    def _wanted(self, root: Path, name: str) -> dict[str, Sequence[Addition]]:
        """The files that should hold a host's settings. In a private project, only those that git will not see."""
        if not self.private:
            return dict(_files(root, name))
        editor, wanted = self._editor(root), {}
        for shared, additions in _files(root, name).items():
            with suppress(ValueError, OSError):
                text = editor.text(shared)
                if not any(_is_lacking(one, text) for one in additions) and self._is_tracked(root, shared):
                    continue  # the project itself has committed these settings
            path, local = _local_file(root, shared, additions)
            if why := _why_git_would_see(self.roots, root, self._target(root, path)):
                self.kept_private.setdefault(path, f"{why}. {_instead(name, additions)}")
            else:
                wanted[path] = local
        return wanted

    def _target(self, root: Path, path: str) -> str:
        with suppress(ValueError):  # the edit will report it
            return self._editor(root).target(path).relative_to(root).as_posix()
        return path

    def _is_tracked(self, root: Path, path: str) -> bool:
        return bool(Index(root).tracked([self._target(root, path)]))

    def _hide(self, root: Path, path: str) -> bool:
        """Have git ignore a file before it is made. One that is there and in bounds is ignored already."""
        if (root / path).exists() or keep_ignored(self.work.layout, also=[self._target(root, path)]):
            return True
        self.left_alone[self._shown(root, path)] = "git's info/exclude cannot be written, so git would see it"
        return False

    def _apply(self, root: Path, edit: _Edit, path: str, additions: Sequence[Addition]) -> bool:
        with self.noting_faults(self._shown(root, path)):
            if edit(self._editor(root), path, additions):
                self.changed[self._shown(root, path)] = ", ".join(addition.label for addition in additions)
                self.targets.append(self._target(root, path))
                return True
        return False

    def _is_connected(self, name: str) -> bool:
        for shared, additions in _settings(self.work.root, name).items():
            if shared == _SHARED_SERVERS and (name == "copilot" or self._is_connected("copilot")):
                continue  # the entry may be there for the other host
            for path in {shared, _LOCAL.get(shared, shared) if self.private else shared}:
                with suppress(ValueError, OSError):
                    text = self._editor(self.work.root).text(path)
                    # The first test holds even for a file that no longer parses.
                    if f"handoff hook {name} " in text or any(one.remove(text) != text for one in additions):
                        return True
        return False

    def _problems(self, name: str) -> Iterator[dict[str, str]]:
        again = f"handoff connect {name}"
        for path, additions in self._wanted(self.work.root, name).items():
            try:
                text = self._editor(self.work.root).text(path)
                if lacking := " and ".join(addition.label for addition in additions if _is_lacking(addition, text)):
                    yield {"message": f"{path} lacks {name}'s current {lacking}.", "remedy": again}
            except (ValueError, OSError) as error:
                yield {"message": f"{path} cannot be used: {_cause(error)}.", "remedy": f"correct it, then: {again}"}
        if not self.work.has_key(name):
            yield {"message": f"{name} has no key on this machine, and a sandbox cannot make one.", "remedy": again}


def _why_git_would_see(roots: Sequence[Path], root: Path, path: str) -> str | None:
    """Why a private project may not write `path` in the worktree `root`, if it may not."""
    if Index(root).tracked([path]):
        return "git tracks it"
    if Index(root).kept_visible([path]):
        return "a ! rule in .gitignore keeps it visible"
    # One ignore rule serves every worktree, so it would hide the user's file wherever that is.
    if owner := next((other for other in roots if Index(other).untracked([path])), None):
        return f"you have your own{'' if owner == root else f' in {owner}'}, which git does not ignore"
    return None


def _instead(name: str, additions: Sequence[Addition]) -> str:
    """What a private project does without these additions."""
    host, labels = HOSTS[name], [addition.label for addition in additions]
    advice = {
        "hooks": f"{host.title} will run no hooks, so ask its agent to run `handoff resume` first.",
        "instructions": "The MCP server gives the agent its own instructions.",
        "MCP server": f"To add the server for yourself: {host.personal_server}",
    }
    return " ".join(text for label, text in advice.items() if label in labels)


def _may_hold_ours(file: Path) -> bool:
    with suppress(OSError, TooLarge):
        return file.is_file() and b"handoff" in read_limited(file)
    return True


def _is_lacking(addition: Addition, text: str) -> bool:
    # The hook commands of version 0.1.0 still work, except on Windows and in Cursor, so elsewhere they are no problem.
    if isinstance(addition, Hooks) and addition.host != "cursor" and sys.platform != "win32":
        text = addition.reworded(text)
    return addition.add(text) != text


def _cause(error: Exception) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)
