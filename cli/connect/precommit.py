"""Has git run the check of the generated files before each commit, beside whatever it runs already.

The check goes in a hook manager's configuration if there is one, and otherwise at the top of git's hook. A hook that is
no shell script is moved aside, and run from one that is.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from cli.connect.editor import Editor
from cli.connect.hook_managers import Check, Manager, managers
from cli.connect.records import Records
from handoff_ledger import git
from handoff_ledger.checkouts import checkout_top
from handoff_ledger.errors import HandoffError, Refused, raise_refusal
from handoff_ledger.files import read_or_skip, replace_file

HOOK = "git's pre-commit hook"
_AGAIN = "handoff connect --pre-commit"
# A second line that opens with a quote, or with //, hands the same file to another language.
_SHELL = re.compile(r"""#!\S*\s*(?:\S*env +(?:-S +)?)?\S*?\b(?:ba|da|k|z)?sh\b[^\n]*\n(?!["']|//)""")
_OURS = f"#!/bin/sh\n# Made by: {_AGAIN}\n"
_CHAIN = """\
# The hook that was here keeps its name, in a folder beside this one, where links stand for its neighbours.
hooks=$(cd "$(dirname "$0")" && pwd -P); kept="$hooks.before-handoff"
for file in "$hooks"/* "$hooks"/.[!.]*; do
  name=${file##*/}
  case $name in pre-commit | *.sample) continue ;; esac
  if [ -e "$file" ] && [ ! -e "$kept/$name" ]; then ln -s "../${hooks##*/}/$name" "$kept/$name"; fi
done
if [ -x "$kept/pre-commit" ]; then exec "$kept/pre-commit" "$@"; fi
"""
# Version 0.1.0 renamed the hook, which stopped any hook that chooses its job by its own name.
_RENAMED = "pre-commit.before-handoff"
_RENAMED_CHAIN = f'kept="$(dirname "$0")/{_RENAMED}"\nif [ -x "$kept" ]; then exec "$kept" "$@"; fi\n'
# Two records: that the project has the check, and that git ran it in this clone, which a teammate's may never have.
_CHECK, _RAN_HERE = "pre-commit", "pre-commit-installed"


class PreCommit:
    def __init__(self, root: Path, local: Path) -> None:
        asked = ("--show-toplevel", "--git-common-dir", "--git-path", "hooks")
        answer = git.ask(root, "rev-parse", *asked).splitlines()
        if len(answer) != 3:
            raise_refusal(root)
            raise Refused(f"{root} is not in a git repository, or git is not installed.", "git init")
        self._root = root
        self._top, self._repository, self._hooks = ((root / line).resolve() for line in answer)
        self._hook = self._hooks / "pre-commit"
        self._kept = Path(f"{self._hooks}.before-handoff", "pre-commit")
        self._check = Check(root.relative_to(self._top).as_posix())
        self._editor = Editor(self._top, local)
        self._records = Records(root, local, for_every_worktree=True)
        self.added: list[str] = []
        self.removed: list[str] = []
        self.to_do: list[str] = []

    @classmethod
    def in_git(cls, root: Path, local: Path) -> "PreCommit | None":
        with suppress(HandoffError):
            return cls(root, local) if checkout_top(root) else None
        return None

    def is_wanted(self) -> bool:
        """Whether the check was put in, by any version, and not removed with `connect --remove`."""
        return self._records.has(_CHECK) or any(f"  {self._check.command} " in _text(file) for file in self._scripts())

    def place(self) -> str:
        manager = self._manager()
        return manager.file if manager else HOOK

    def add(self) -> None:
        if manager := self._manager():
            self._add_to_manager(manager)
        else:
            self._add_to_script()
            self._records.keep(_RAN_HERE, [])
        self._records.keep(_CHECK, self._settings())

    def remove(self) -> None:
        self._remove_from_scripts()
        for manager in self._managers():
            if "handoff" in _text(self._top / manager.file) and self._editor.remove(manager.file, [manager.addition]):
                self.removed.append(manager.file)
        self._records.forget(_CHECK)
        self._records.forget(_RAN_HERE)

    def problem(self) -> dict[str, str] | None:
        if not self.is_wanted() or self._check.is_in(_running(self._hook)):
            return None
        manager = self._manager()
        if manager and self._is_in(manager):
            if not manager.install or not self._records.has(_RAN_HERE):
                return None
            message = f"The pre-commit check does not run, because git no longer runs {manager.name}."
            return {"message": message, "remedy": manager.install}
        if manager and manager.name == "pre-commit" and self._check.is_in(_running(self._scripts()[1])):
            return None
        if (files := self._settings()) and self._records.is_for_another_branch(_CHECK, files):
            return None
        if not manager and self._records.has(_CHECK) and not self._records.has(_RAN_HERE):
            return None  # it is in a committed folder of hooks, which this clone has not made its core.hooksPath
        message = f"The pre-commit check is gone from {self.place()}."
        return {"message": message, "remedy": f"{_AGAIN}, or if that was meant: {_AGAIN} --remove"}

    def _managers(self) -> list[Manager]:
        return managers(self._top, self._hooks, _running(self._hook), self._check)

    def _manager(self) -> Manager | None:
        """The manager that git runs. If git runs no hook of the user's, one that is yet to be installed."""
        found = self._managers()
        is_free = self._check.remove(_text(self._hook)) in ("", _OURS) and not self._kept.exists()
        return next((one for one in found if not one.install), found[0] if found and is_free else None)

    def _is_in(self, manager: Manager) -> bool:
        with suppress(ValueError, OSError):
            text = self._editor.text(manager.file)
            return self._check.is_in(text) or manager.addition.add(text) == text
        return False

    def _settings(self) -> list[str]:
        """The file that holds the check, from the ledger's folder, unless it is outside the checkout's files."""
        manager = self._manager()
        file = self._top / manager.file if manager else self._hook
        is_inside = file.is_relative_to(self._top) and not file.is_relative_to(self._repository)
        return [Path(os.path.relpath(file, self._root)).as_posix()] if is_inside else []

    def _add_to_manager(self, manager: Manager) -> None:
        if self._editor.add(manager.file, [manager.addition]):
            self.added.append(manager.file)
            self.to_do.append(f"Include {manager.file} in your next commit: it now has the check.")
        if manager.install:
            self.to_do.append(f"Git does not run {manager.name} in this clone yet. Run: {manager.install}")
        else:
            self._remove_from_scripts()
            self._records.keep(_RAN_HERE, [])

    def _add_to_script(self) -> None:
        before = text = _text(self._hook)
        if _RENAMED_CHAIN in text and os.path.lexists(self._hooks / _RENAMED) and not self._settings():
            self._move_aside(self._hooks / _RENAMED)
            text = text.replace(_RENAMED_CHAIN, _CHAIN)
        elif _running(self._hook) and self._check.add(text) == text:
            return
        elif self._is_shared():
            message = f"core.hooksPath is {self._hooks}, which other repositories may share."
            raise Refused(message, f"have your own pre-commit hook run: {self._check.line}")
        elif not os.path.lexists(self._hook):
            # If something deleted our script, the hook that it used to run is still aside.
            text = _OURS + _CHAIN * os.path.lexists(self._kept)
        elif text.startswith(_OURS):
            self._hook.chmod(0o755)
        elif self._hook.is_symlink() or not _SHELL.match(_running(self._hook)):
            if self._settings():
                message = f"{self._hook} is no plain shell script, and moving it would change the project's files."
                raise Refused(message, f"have it run: {self._check.command}")
            self._move_aside(self._hook)
            text = _OURS + _CHAIN
        if (text := self._check.add(text)) != before:
            _write(self._hook, text)
        self.added.append(HOOK)

    def _is_shared(self) -> bool:
        if not self._hooks.is_relative_to(self._top) and not self._hooks.is_relative_to(self._repository):
            return True
        scope, _, path = git.ask(self._root, "config", "--show-scope", "--path", "core.hooksPath").partition("\t")
        return scope in ("global", "system") and os.path.isabs(path)

    def _move_aside(self, hook: Path) -> None:
        if os.path.lexists(self._kept):
            raise Refused(f"Both {hook} and {self._kept} exist.", "remove the one that you do not need")
        self._kept.parent.mkdir(exist_ok=True)
        hook.rename(self._kept)

    def _scripts(self) -> list[Path]:
        """git's hook, where pre-commit and lefthook move it to, and the one that git ran before core.hooksPath."""
        return [*(Path(f"{self._hook}{end}") for end in ("", ".legacy", ".old")), self._repository / "hooks/pre-commit"]

    def _remove_from_scripts(self) -> None:
        for file in self._scripts():
            text = _text(file)
            if (rest := self._check.remove(text)) == text:
                continue
            aside = Path(f"{file.parent}.before-handoff")
            kept = {_OURS + _CHAIN: aside / "pre-commit", _OURS + _RENAMED_CHAIN: file.with_name(_RENAMED)}
            if rest in kept and os.path.lexists(kept[rest]):
                kept[rest].replace(file)
                _clear(aside)
            elif rest == _OURS or rest in kept:
                file.unlink()
            else:
                _write(file.resolve(), rest)
            self.removed.append(HOOK)


def _text(file: Path) -> str:
    # A hook that is too large to read is no script of ours, so it is kept whole and run from a new one.
    return read_or_skip(file).decode(errors="surrogateescape") if file.is_file() else ""


def _running(script: Path) -> str:
    """A script's text, if git would run it."""
    return _text(script) if os.access(script, os.X_OK) else ""


def _write(file: Path, text: str) -> None:
    mode = file.stat().st_mode & 0o777 if file.exists() else 0o755
    replace_file(file, text.encode(errors="surrogateescape"), durable=True, mode=mode)
    file.chmod(mode)


def _clear(aside: Path) -> None:
    """Delete the links that the script made. A file that the hook itself wrote there stays."""
    with suppress(OSError):
        for link in filter(Path.is_symlink, list(aside.iterdir())):
            link.unlink()
        aside.rmdir()
