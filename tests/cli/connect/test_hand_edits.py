import json

import pytest

from handoff_ledger import Workspace


def edit(file):
    file.write_text("By hand\n" + file.read_text())


def test_the_hook_judges_what_is_staged_and_not_the_working_tree(root, git, claude, handoff_here):
    handoff_here("connect", "--pre-commit")
    edit(root / "HANDSHAKE.md")
    git("add", ".")
    claude.render()
    assert "HANDSHAKE.md: its text" in git("commit", "-m", "Edited", succeeds=False)
    claude.claim("True")
    git("add", ".")
    edit(root / "HANDSHAKE.md")
    git("commit", "-m", "Sound")
    assert "HANDSHAKE.md" in git("commit", "-am", "Edited", succeeds=False)


def test_taking_the_footer_off_does_not_get_past_the_hook(git, handoff, write):
    write(".handoff/handoffs/notes.md", "Never generated\n")
    write(".handoff/handoffs/INDEX.md", "Mine now\n")
    git("add", ".")
    problems = json.loads(handoff("verify", "--staged", "--json", exits=4).stdout)["problems"]
    assert [problem["path"] for problem in problems] == [".handoff/handoffs/INDEX.md"]


def test_the_hook_works_for_a_ledger_in_a_subfolder_of_a_linked_worktree(root, git, handoff_here):
    Workspace.init(root / "my app").close()
    handoff_here("connect", "--pre-commit", cwd=root / "my app")
    git("add", ".")
    git("commit", "-m", "Second ledger")
    git("worktree", "add", linked := root.parent / "linked")
    edit(linked / "my app/HANDSHAKE.md")
    assert "HANDSHAKE.md: its text" in git("commit", "-am", "Edited", cwd=linked, succeeds=False)


@pytest.mark.parametrize("kind", ["shell", "python", "link"])
def test_a_hook_that_was_there_still_runs_and_is_given_back(kind, root, git, handoff_here, write):
    python = "#!/usr/bin/env python\nraise SystemExit('theirs ran')\n"
    hook = root / ".git/hooks/pre-commit"
    script = write(
        "check" if kind == "link" else hook, python if kind == "python" else "#!/bin/sh\necho theirs ran; exit 1"
    )
    script.chmod(0o750)
    if kind == "link":
        hook.symlink_to("../../check")

    def hooks():
        return {file.name: (file.lstat().st_mode, file.read_bytes()) for file in hook.parent.iterdir()}

    before = hooks()
    handoff_here("connect", "--pre-commit")
    assert handoff_here("connect", "--pre-commit").stdout.startswith("Already")
    assert "theirs ran" in git("commit", "--allow-empty", "-m", "Sound", succeeds=False)
    edit(root / "HANDSHAKE.md")
    assert "HANDSHAKE.md" in git("commit", "-am", "Edited", succeeds=False)
    handoff_here("connect", "--remove", "--pre-commit")
    assert hooks() == before


def test_removing_everything_removes_the_hook_that_we_made(root, git, handoff_here):
    handoff_here("connect", "--pre-commit")
    handoff_here("connect", "--remove")
    assert not (root / ".git/hooks/pre-commit").exists()


def test_a_hooks_folder_that_other_repositories_share_is_left_alone(root, git, handoff_here):
    git("config", "core.hooksPath", root.parent / "hooks")
    assert "verify --staged" in handoff_here("connect", "--pre-commit", exits=1).stderr
    assert not (root.parent / "hooks").exists()


def test_a_clone_with_no_events_or_keys_catches_an_edit_to_any_generated_file(root, git, handoff):
    git("clone", "-c", "core.autocrlf=true", root, clone := root.parent / "ci")
    generated = sorted(clone.rglob("*.md"))
    ci = {"cwd": clone, "env": {"HANDOFF_HOME": str(root.parent / "no-home")}}
    assert f"No hand edit in {len(generated)} generated files" in handoff("verify", "--files", **ci).stdout
    for file in generated:
        edit(file)
    assert len(json.loads(handoff("verify", "--files", "--json", exits=4, **ci).stdout)["problems"]) == len(generated)
    for file in generated:
        file.unlink()
    assert "no generated file" in handoff("verify", "--files", exits=1, **ci).stderr
