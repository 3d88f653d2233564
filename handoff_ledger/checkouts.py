"""Finds git checkouts from git's own files, since starting git is slow.

Hooks that record nothing import this module, so it uses os.path: pathlib would double their time.
"""

import os


def folders_upward(folder: str) -> list[str]:
    parent = os.path.dirname(folder)
    return [folder] if parent == folder else [folder, *folders_upward(parent)]


def checkout_top(folder: "str | os.PathLike[str]") -> str | None:
    """The top folder of the checkout that holds `folder`, if any does."""
    above = folders_upward(os.fspath(folder))
    return next((top for top in above if os.path.exists(os.path.join(top, ".git"))), None)


def in_main_checkout(folder: str) -> str:
    """For a folder in a linked worktree, the same folder in the main checkout. Any other is returned as it is."""
    top = checkout_top(folder) or folder
    try:
        git_folder = os.path.join(top, _read_path(top, ".git").removeprefix("gitdir: "))
        common = os.path.realpath(os.path.join(git_folder, _read_path(git_folder, "commondir")))
    except (OSError, ValueError):
        return folder
    main, name = os.path.split(common)
    return os.path.normpath(os.path.join(main, os.path.relpath(folder, top))) if name == ".git" else folder


def _read_path(folder: str, name: str) -> str:
    with open(os.path.join(folder, name), "rb") as file:
        return os.fsdecode(file.read()).strip()
