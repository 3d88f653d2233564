"""Connects and disconnects hosts, and reports what is wrong with a connection."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

from cli.connect.additions import Addition, Hooks, IgnoreRules, JsonServer, TomlServer
from cli.connect.committed import committed_rules
from cli.connect.editor import Editor
from cli.connect.instructions import Block, Planner
from cli.connect.opencode import OpenCodeServer, Plugin
from cli.connect.records import Records
from cli.connect.users_settings import hidden_rules, hidden_servers, hooks_elsewhere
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
    by_hand: str
    personal_server: str
    """How to add the server outside the project. The dashes are quoted, or PowerShell may drop them."""


HOSTS = {
    "claude": Host(
        "Claude Code",
        ("claude",),
        {".mcp.json": (JsonServer("claude", type="stdio"),), ".claude/settings.json": (Hooks("claude"),)},
        "restart it here, trust the folder, and approve the handoff server (/mcp).",
        'claude mcp add --scope local handoff "--" handoff mcp --as claude',
    ),
    "codex": Host(
        "Codex",
        ("codex",),
        {".codex/config.toml": (TomlServer("codex"),), ".codex/hooks.json": (Hooks("codex"),)},
        "restart it here, trust the project, and trust the new hooks in /hooks; it skips them until then.",
        'codex mcp add handoff "--" handoff mcp --as codex',
    ),
    "gemini": Host(
        "Gemini CLI",
        ("gemini",),
        {".gemini/settings.json": (JsonServer("gemini"), Hooks("gemini"))},
        "restart it here, and trust the folder if it asks.",
        'gemini mcp add --scope user handoff handoff mcp "--" --as gemini',
    ),
    "cursor": Host(
        "Cursor",
        ("cursor", "cursor-agent"),
        {".cursor/mcp.json": (JsonServer("cursor", type="stdio"),), ".cursor/hooks.json": (Hooks("cursor"),)},
        "trust the workspace, and enable the handoff server in its MCP settings.",
        "in ~/.cursor/mcp.json, add a server that runs `handoff mcp --as cursor`",
    ),
    "copilot": Host(
        "Copilot CLI",
        ("copilot",),
        {".github/mcp.json": (JsonServer("copilot", type="stdio"),), ".github/hooks/handoff.json": (Hooks("copilot"),)},
        "restart it here, and trust the folder.",
        'copilot mcp add handoff "--" handoff mcp --as copilot',
    ),
    "opencode": Host(
        "OpenCode",
        ("opencode",),
        {"opencode.json": (OpenCodeServer(),), ".opencode/plugins/handoff.js": (Plugin(),)},
        "restart it here.",
        "in ~/.config/opencode/opencode.json, add a server that runs `handoff mcp --as opencode`",
    ),
}
# Files that a host reads as well as the project's usual one.
_LOCAL = {
    "opencode.json": ".opencode/opencode.json",
    "opencode.jsonc": ".opencode/opencode.json",
    ".claude/settings.json": ".claude/settings.local.json",
}
# Version 0.1.0 had no hook for these events, so the settings that it wrote have not lost one.
_NEWER_EVENTS = ("failed", "prompt")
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


class Connection:
    """Edits the hosts' settings. In a private project it does so in every worktree, since git carries none."""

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
        self.taken_out: set[str] = set()
        """Those of the changed files from which something was taken."""
        self.users_own: dict[str, str] = {}
        """Each file in which the user has their own form of something of ours, and what that is."""
        self.hidden: list[str] = []
        """What to do about each of the user's files that a host no longer reads because of ours."""

    def add(self, names: Sequence[str]) -> None:
        if names and not self.dry_run:
            self.work.enrol(*names)
        for root in self.roots:
            hosts = [name for name in HOSTS if name in names or self._is_connected(root, name)]
            for name in names:
                for path, additions in self._wanted(root, name).items():
                    if self._add(root, path, additions):
                        self.hosts.append(name)
                self._note_own_hooks(root, name)
                if self.dry_run or any(self._traces(root, name)):
                    in_git = [] if self.private else list(HOSTS[name].settings)
                    self.targets += self._records(root).keep(name, in_git, dry_run=self.dry_run)
            if names:
                self._place_instructions(root, hosts, names)
        if _SHARED_SERVERS in self.changed or (self.work.root / _SHARED_SERVERS).exists():
            self.hidden += hidden_servers(self._editor(self.work.root))
        self.hosts = [name for name in names if name in self.hosts]

    def remove(self, names: Sequence[str]) -> None:
        for root in self.roots:
            staying = [name for name in HOSTS if name not in names and self._is_connected(root, name)]
            for name in names:
                for path, additions in self._files(root, name).items():
                    if path == _SHARED_SERVERS and {"claude", "copilot"} & set(staying):
                        continue
                    if _may_hold_ours(root / path) and not (self.private and self._is_tracked(root, path)):
                        self._apply(root, Editor.remove, path, additions)
                self._note_own_hooks(root, name)
                self._records(root).forget(name)
            if names:
                self._place_instructions(root, staying, ())
        if self.private:
            gone = [path for path in self.targets if not any(_may_hold_ours(root / path) for root in self.roots)]
            keep_ignored(self.work.layout, no_longer=gone)

    def ignore_documents(self, *, remove: bool = False) -> None:
        """Put rules for the generated files in .gitignore, for teammates who lack the product, or take them out."""
        rules = IgnoreRules(document_rules(self.work.layout))
        self._apply(self.work.root, Editor.remove if remove else Editor.add, ".gitignore", (rules,))

    def in_use(self) -> list[str]:
        """The hosts that there are signs of, and those that were connected, even on another machine."""
        found = {*self.connected(), *(name for root in self.roots for name in in_use(root))}
        return [name for name in HOSTS if name in found or self._is_lost(name)]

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
        return [name for name in HOSTS if self._is_connected(self.work.root, name)]

    def status(self) -> tuple[dict[str, Any], list[dict[str, str]]]:
        """Return when each connected host's hooks last ran, and a list of problems."""
        ran, faults = health(self.work.layout.local)
        connected, problems = {}, []
        for name in self.connected():
            is_older = not self._records(self.work.root).has(name)
            found = list(self._problems(name, _NEWER_EVENTS if is_older else ()))
            lacks_newer_hooks = is_older and not found and any(self._problems(name, ()))
            connected[name] = {"hooks": ran.get(name, {}), "lacks_newer_hooks": lacks_newer_hooks}
            problems += found
        problems += [_loss(name) for name in HOSTS if name not in connected and self._is_lost(name)]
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

    def _records(self, root: Path) -> Records:
        return Records(root, self.work.layout.local)

    def _files(self, root: Path, name: str) -> dict[str, tuple[Addition, ...]]:
        """Every file of the project that we may have put a host's server or hooks in."""
        shared = _settings(root, name)
        return shared | {_LOCAL[path]: shared[path] for path in shared if self.private and path in _LOCAL}

    def _wanted(self, root: Path, name: str, without: Sequence[str] = ()) -> dict[str, Sequence[Addition]]:
        """The files that should hold a host's settings. In a private project, only those that git will not see."""
        wanted: dict[str, Sequence[Addition]] = {}
        for shared, usual in _settings(root, name).items():
            path = _LOCAL.get(shared, shared) if self.private else shared
            additions = [
                Hooks(name, [*without, *hooks_elsewhere(name, root, path)]) if isinstance(one, Hooks) else one
                for one in usual
            ]
            with suppress(ValueError, OSError):
                text = self._editor(root).text(shared)
                has_all = self.private and not any(_is_lacking(one, text) for one in additions)
                if has_all and self._is_tracked(root, shared):
                    continue  # the project itself has committed these settings
            if why := self._why_not(root, path):
                self.kept_private.setdefault(path, f"{why}. {_instead(name, additions)}")
            else:
                wanted[path] = additions
        return wanted

    def _why_not(self, root: Path, path: str) -> str | None:
        return _why_git_would_see(self.roots, root, self._target(root, path)) if self.private else None

    def _planner(self, root: Path) -> Planner:
        return Planner(self._editor(root), private=self.private, why_not=cache(partial(self._why_not, root)))

    def _place_instructions(self, root: Path, hosts: Sequence[str], joining: Sequence[str]) -> None:
        """Have each of `hosts` load the instructions once, and take out the blocks that none of them needs."""
        planner = self._planner(root)
        # A removal does not put back what the user has deleted.
        plan = planner.plan([name for name in hosts if joining or planner.copies(name)], afresh=not joining)
        faults = len(self.left_alone)
        # No copy is taken out unless those that replace it are written.
        with_text = {path for path, block in plan.items() if block.has_text}
        for path in sorted({*plan, *planner.present}, key=lambda path: (path not in with_text, path)):
            name = planner.name_of(path)
            loses_text = planner.present.get(path, Block(False)).has_text and path not in with_text
            if planner.why_not(path) or (plan and loses_text and len(self.left_alone) > faults):
                continue
            if path not in plan:
                self._apply(root, Editor.remove, name, (planner.present[path],))
            elif self._add(root, name, (plan[path],)):
                self.hosts += [host for host in joining if path in planner.loaded(host, plan)]
                if loses_text:
                    self.changed[self._shown(root, name)] = "instructions, which it now imports"
                    self.taken_out.add(self._shown(root, name))
        if root == self.work.root and planner.hides_claude_file(plan) and "opencode" in (*hosts, *in_use(root)):
            settings = next(iter(_settings(root, "opencode")))
            self.hidden += hidden_rules(self._editor(root), _LOCAL[settings] if self.private else settings)
        for name in joining:
            copies = planner.copies(name, plan)
            self.users_own |= {self._shown(root, path): "instructions" for path in copies if path not in plan}
            if not copies and (why := planner.why_not(path := planner.usual_file(name))):
                self.kept_private.setdefault(path, f"{why}. {_instead(name, [Block()])}")

    def _note_own_hooks(self, root: Path, name: str) -> None:
        ours = self._files(root, name)
        for path, hooks in [(file, one) for file in ours for one in ours[file] if isinstance(one, Hooks)]:
            # For Claude Code the loop reads its other file too, and tells our hooks there from the user's.
            files = {} if name == "claude" else hooks_elsewhere(name, root, path)
            with suppress(ValueError, OSError):
                files |= dict.fromkeys(hooks.adapted(self._editor(root).text(path)), path)
            for file in files.values():
                events = ", ".join(event for event in files if files[event] == file)
                self.users_own[self._shown(root, file)] = f"hook for {events}"

    def _add(self, root: Path, path: str, additions: Sequence[Addition]) -> bool:
        is_hidden = not self.private or self.dry_run or self._hide(root, path)
        return is_hidden and self._apply(root, Editor.add, path, additions)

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
                if edit is Editor.remove:
                    self.taken_out.add(self._shown(root, path))
                return True
        return False

    def _is_connected(self, root: Path, name: str) -> bool:
        traces = list(self._traces(root, name))
        # `connect --remove` leaves what the user has adapted, so a part of that is no connection by itself.
        return "ours" in traces or (any(traces) and (all(traces) or self._records(root).has(name)))

    def _traces(self, root: Path, name: str) -> Iterator[Literal["ours", "adapted", None]]:
        """Say of the host's server and hooks whether each is as we wrote it, as the user adapted it, or absent."""
        for path, additions in self._files(root, name).items():
            if path == _SHARED_SERVERS and (name == "copilot" or self._is_connected(root, "copilot")):
                continue  # the entry may be there for the other host
            text = ""
            for one in additions:
                try:
                    text = self._editor(root).text(path)
                    if "handoff" not in text:
                        yield None
                    elif one.remove(text) != text:
                        yield "ours"
                    else:
                        is_adapted = one.adapted(text) if isinstance(one, Hooks) else one.add(text) == text
                        yield "adapted" if is_adapted else None
                except (ValueError, OSError):
                    yield "ours" if f"handoff hook {name} " in text else None

    def _is_lost(self, name: str) -> bool:
        records = self._records(self.work.root)
        return records.has(name) and not records.is_for_another_branch(name, list(HOSTS[name].settings))

    def _problems(self, name: str, without: Sequence[str]) -> Iterator[dict[str, str]]:
        root, again = self.work.root, f"handoff connect {name}"
        for path, additions in self._wanted(root, name, without).items():
            try:
                text = self._editor(root).text(path)
                lacking = [one for one in additions if _is_lacking(one, text)]
                if labels := " and ".join("current " * (one.remove(text) != text) + one.label for one in lacking):
                    yield {"message": f"{path} lacks {name}'s {labels}.", "remedy": again}
            except (ValueError, OSError) as error:
                yield {"message": f"{path} cannot be used: {_cause(error)}.", "remedy": f"correct it, then: {again}"}
        planner = self._planner(root)
        if not planner.copies(name) and planner.copies(name, plan := planner.plan([name])):
            path = planner.copies(name, plan)[0]
            message = f"{name} loads no instructions: they are not in {path} or any other file that it reads."
            yield {"message": message, "remedy": again}
        if not self.work.has_key(name):
            yield {"message": f"{name} has no key on this machine, and a sandbox cannot make one.", "remedy": again}


def _loss(name: str) -> dict[str, str]:
    message = f"{name} was connected, but its MCP server and hooks are gone from {' and '.join(HOSTS[name].settings)}."
    remedy = f"handoff connect {name}, or if that was meant: handoff connect --remove {name}"
    return {"message": message, "remedy": remedy}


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
