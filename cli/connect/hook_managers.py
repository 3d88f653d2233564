"""The pre-commit check as an addition to a shell script, or to the configuration of husky, lefthook or pre-commit.

A manager rewrites git's hook whenever it is installed, so only what is in its configuration lasts.
"""

import os
import re
import shlex
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from cli.connect import blocks, jsonc
from cli.connect.additions import Addition, ensure, prune
from handoff_ledger.transcripts.values import fields

_LEFTHOOK_FILES = [
    f"{folder}lefthook{local}.{suffix}"
    for local in ("", "-local")
    for suffix in ("yml", "yaml", "json", "jsonc", "toml")
    for folder in ("", ".", ".config/")
]
_PRE_COMMIT_FILE = ".pre-commit-config.yaml"
# Up to version 8, a husky script starts with this line, which runs the script again. Anything above it runs twice.
_HUSKY_HEADER = r"\s*\. .*husky\.sh.*\n"


class Check:
    """The check as lines of a shell script. It names the ledger's folder, since a repository may hold several."""

    label = "check of the generated files"

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.name = "handoff" if folder == "." else f"handoff-{re.sub(r'[^A-Za-z0-9_]', '-', folder)}"
        quoted = shlex.quote(f"./{folder}".removesuffix("/."))
        self.command = f"handoff -C {quoted} verify --staged"
        self._condition = f"command -v handoff >/dev/null 2>&1 && [ -f {quoted}/.handoff/config.toml ]"
        self.line = f"if {self._condition}; then {self.command} || exit 1; fi"
        self._marks = (f"# handoff:begin {quoted}", f"# handoff:end {quoted}")

    def is_in(self, text: str) -> bool:
        """Whether a script or a configuration runs the check, in our words or the user's."""
        code = re.sub(r"(?m)^\s*(#|//).*", "", text)
        calls = re.findall(r"\bhandoff(?:[-_]ledger)?\b(.{0,300}?)\bverify\W+--staged", code)
        if self.folder == ".":
            return any(not re.search(r"-C\W+\w", call) for call in calls)
        return any(re.search(rf"{re.escape(self.folder)}/?['\" ]", call) for call in calls)

    def add(self, text: str) -> str:
        if self.is_in(text) and not re.search(f"{re.escape(self._marks[1])}\n{_HUSKY_HEADER}", text):
            return text
        text = self.remove(text)
        # It goes first, since the script may end in exit or exec.
        header = re.match(f"(#!.*\n)?({_HUSKY_HEADER})?", text)
        at = header.end() if header else 0
        lines = [self._marks[0], f"if {self._condition}; then", f"  {self.command} || exit 1", "fi", self._marks[1]]
        return text[:at] + "\n".join([*lines, text[at:]])

    def remove(self, text: str) -> str:
        span = blocks.between(text, *self._marks)
        return text[: span[0]] + text[span[1] :].partition("\n")[2] if span else text


class Manager(NamedTuple):
    name: str
    file: str
    """Its configuration, from the top of the checkout."""
    addition: Addition
    install: str | None
    """The command that has git run it, if git does not yet."""


def managers(top: Path, hooks: Path, script: str, check: Check) -> list[Manager]:
    """The managers that have a configuration here. `script` is git's pre-commit hook, in the folder `hooks`."""
    found = []
    if hooks.name == "_" and hooks.is_relative_to(top) and (hooks.parent.name == ".husky" or (hooks / "h").exists()):
        file = (hooks.parent / "pre-commit").relative_to(top).as_posix()
        found.append(Manager("husky", file, check, None if script else "npx husky"))
    elif (top / ".husky").is_dir() and hooks != top / ".husky":  # up to version 8, git runs these scripts itself
        found.append(Manager("husky", ".husky/pre-commit", check, "npx husky"))
    if lefthook := next((name for name in _LEFTHOOK_FILES if os.path.isfile(top / name)), None):
        install = None if "call_lefthook" in script else "lefthook install"
        found.append(Manager("lefthook", lefthook, _Lefthook(check, lefthook), install))
    named = re.search(r"--config=([\w./-]+)", script)
    if os.path.isfile(top / (file := named[1] if named and "hook-impl" in script else _PRE_COMMIT_FILE)):
        install = None if "hook-impl" in script else "pre-commit install"
        found.append(Manager("pre-commit", file, _PreCommit(check), install))
    return found


class _Lefthook:
    label = Check.label

    def __init__(self, check: Check, file: str) -> None:
        self.check = check
        self.format = Path(file).suffix[1:5]
        self.keys = ["pre-commit", "commands"]
        self.entry = {"run": check.line}

    def add(self, text: str) -> str:
        from cli.connect import yaml_text

        settings, name = self._read(text), self.check.name
        hook = fields(settings.get("pre-commit"))
        commands = fields(hook.get("commands"))
        if commands.get(name) == self.entry or self.check.is_in(text):
            return text
        wanted = {**settings, "pre-commit": {**hook, "commands": {name: self.entry, **commands}}}
        with suppress(ValueError):
            if self.format == "json":
                edited = jsonc.put(ensure(text, self.keys, dict), [*self.keys, name], self.entry)
            elif self.format == "toml":
                edited = blocks.append(text, self._table())
            else:
                edited = yaml_text.put(text, self.keys, {name: self.entry})
            if name not in commands and self._read(edited) == wanted:
                return edited
        raise ValueError(
            f"its layout cannot be edited safely. Add a pre-commit command that runs: {self.check.command}"
        )

    def remove(self, text: str) -> str:
        from cli.connect import yaml_text

        route = [*self.keys, self.check.name]
        settings = self._read(text)
        commands = fields(fields(settings.get("pre-commit")).get("commands"))
        if fields(commands.get(self.check.name)).get("run") != self.check.line:
            return text
        del commands[self.check.name]
        with suppress(ValueError):
            if self.format == "json":
                edited = prune(text, route)
            elif self.format == "toml":
                at = text.index(table := self._table().replace("\n", blocks.newline_of(text)))
                edited = blocks.cut(text, at, at + len(table))
            else:
                edited = yaml_text.cut(text, route)
            if _pruned(self._read(edited)) == _pruned(settings):
                return edited
        raise ValueError(f"its layout cannot be edited safely. Delete the command named {self.check.name}")

    def _read(self, text: str) -> dict[str, Any]:
        from cli.connect import yaml_text

        if self.format == "json":
            return {} if jsonc.is_blank(text) else fields(jsonc.read(text))
        return tomllib.loads(text) if self.format == "toml" else fields(yaml_text.read(text))

    def _table(self) -> str:
        import tomlkit

        return tomlkit.dumps({"pre-commit": {"commands": {self.check.name: self.entry}}}).strip()


class _PreCommit:
    label = Check.label

    def __init__(self, check: Check) -> None:
        self.check = check
        self.hook = {
            "id": check.name,
            "name": "generated files were not edited by hand",
            "entry": shlex.join(["sh", "-c", check.line]),
            "language": "system",
            "always_run": True,
            "pass_filenames": False,
            "stages": ["pre-commit"],
        }

    def add(self, text: str) -> str:
        from cli.connect import yaml_text

        settings, repo = fields(yaml_text.read(text)), {"repo": "local", "hooks": [self.hook]}
        if self._find(settings) or self.check.is_in(text):
            return text
        with suppress(ValueError, TypeError):
            edited = yaml_text.put(text, ["repos"], [repo])
            if yaml_text.read(edited) == {**settings, "repos": [repo, *(settings.get("repos") or ())]}:
                return edited
        raise ValueError(f"its layout cannot be edited safely. Add a local hook that runs: {self.check.command}")

    def remove(self, text: str) -> str:
        from cli.connect import yaml_text

        settings = fields(yaml_text.read(text))
        if not (found := self._find(settings)):
            return text
        repo, hook = found
        hooks = settings["repos"][repo]["hooks"]
        del hooks[hook]
        if not hooks:
            del settings["repos"][repo]
        with suppress(ValueError):
            edited = yaml_text.cut(text, ["repos", repo, "hooks", hook] if hooks else ["repos", repo])
            if yaml_text.read(edited) == settings:
                return edited
        raise ValueError(f"its layout cannot be edited safely. Delete the hook whose id is {self.check.name}")

    def _find(self, settings: dict[str, Any]) -> tuple[int, int] | None:
        for repo, hooks in enumerate(_list(fields(one).get("hooks")) for one in _list(settings.get("repos"))):
            for place, hook in enumerate(hooks):
                if fields(hook).get("entry") == self.hook["entry"]:
                    return repo, place
        return None


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _pruned(settings: dict[str, Any]) -> dict[str, Any]:
    """lefthook's settings, in a form where an empty `pre-commit` or `commands` equals a missing one."""
    return {**settings, "pre-commit": {key: one for key, one in fields(settings.get("pre-commit")).items() if one}}
