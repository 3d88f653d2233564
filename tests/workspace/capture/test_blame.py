import os
import subprocess

import pytest

from handoff_ledger import NotFound, Refused, Workspace
from handoff_ledger.transcripts.turns import Commit, Edit, Turn
from tests.workspace.capture.told import capture

OLD = ["import time", "", "def age(entry):", "    return time.time() - entry.made"]
NEW = [
    "def lookup(cache, key):",
    "    if key not in cache.entries_by_key:",
    "        return None",
    "    return cache.entries_by_key[key].value",
]
PATH = "src/cache.py"


def at(hour):
    return f"2026-01-05T{hour:02}:00:00.000Z"


class Project:
    def __init__(self, work):
        self.work, self.root = work, work.root

    def git(self, *arguments, hour=0):
        dates = {"GIT_AUTHOR_DATE": at(hour), "GIT_COMMITTER_DATE": at(hour)}
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *arguments]
        return subprocess.check_output(command, cwd=self.root, env=os.environ | dates, text=True).strip()

    def save(self, lines, path=PATH):
        (self.root / path).parent.mkdir(exist_ok=True)
        (self.root / path).write_text("\n".join(lines) + "\n")

    def commit(self, hour, *options):
        self.git("add", "src")
        self.git("commit", "-qm", "Work", *options, hour=hour)

    def wrote(self, key, hour, lines, *steps, path=PATH):
        edit = Edit(path, tuple(lines), at(hour))
        capture(self.work, key, Turn(0, 9, f"Add a lookup, {key}", (edit, *steps), began=at(hour), ended=at(hour)))

    def sessions(self, path=PATH):
        return [line["session"] for line in self.work.blame(path)]


@pytest.fixture
def project(operator):
    made = Project(operator)
    made.git("init", "-qb", "main")
    made.save(OLD)
    made.commit(1)
    return made


def test_lines_keep_their_session_through_a_commit_rebase_squash_and_rename(project):
    expected = [None] * 4 + ["s1"] * 4
    project.git("switch", "-qc", "work")
    project.save(["notes"], "src/notes.txt")
    project.commit(2)
    project.wrote("codex/s1", 3, NEW)
    project.save(OLD + NEW)
    assert project.sessions() == expected
    project.commit(4, "--amend")  # authored before the edit
    assert project.sessions() == expected
    project.git("switch", "-q", "main")
    project.save(["more"], "src/other.txt")
    project.commit(5)
    project.git("rebase", "-q", "main", "work", hour=6)
    assert project.sessions() == expected
    project.git("mv", PATH, "src/é store.py")
    assert project.sessions("src/é store.py") == expected
    project.commit(7)
    project.git("switch", "-q", "main")
    project.git("merge", "-q", "--squash", "work")
    project.commit(8)
    assert project.sessions("src/é store.py") == expected


def test_moved_lines_keep_their_session_and_a_copy_does_not(project):
    project.wrote("codex/s1", 2, NEW)
    project.save(OLD + NEW)
    project.commit(3)
    project.save(["class Cache:", *(f"    {line}" for line in NEW), *OLD])
    assert project.sessions() == [None] + ["s1"] * 4 + [None] * 4
    project.save(NEW, "src/lookup.py")
    assert project.sessions("src/lookup.py") == [None] * 4
    project.save(OLD)
    assert project.sessions("src/lookup.py") == ["s1"] * 4


def test_the_imports_of_a_deleted_file_are_not_taken_for_moved_lines(project):
    imports = ['"example.com/checks/assertions"', '"example.com/checks/requirements"', '"example.com/clock"']
    project.wrote("codex/s1", 2, imports, path="src/gone.go")
    project.save(imports, "src/other.go")
    assert project.sessions("src/other.go") == [None] * 3


def test_a_line_that_a_person_changed_or_wrote_again_is_unknown(project):
    project.wrote("codex/s1", 2, NEW)
    project.save(OLD + NEW)
    project.commit(3)
    project.save([*OLD, *NEW[:3], "    return cache[key]"])
    assert project.sessions()[4:] == ["s1", "s1", "s1", None]
    project.commit(4)
    project.save(OLD + NEW)
    assert project.sessions()[4:] == ["s1", "s1", "s1", None]


def test_a_session_that_writes_a_whole_file_does_not_get_its_older_lines_even_after_a_rebase(project):
    project.wrote("codex/s1", 2, OLD + NEW)
    project.save(OLD + NEW)
    project.commit(3)
    assert project.sessions() == [None] * 4 + ["s1"] * 4
    project.git("rebase", "-q", "--root", "--force-rebase", hour=9)
    assert project.sessions() == [None] * 4 + ["s1"] * 4


def test_a_common_line_needs_its_neighbours(project):
    project.wrote("codex/s1", 2, ["if (stale) {", "  evict(key);", "}"])
    project.wrote("claude/s2", 2, ["return None"])
    project.save(["while (busy) {", "if (stale) {", "  evict(key);", "}", "}", "return None"])
    assert project.sessions() == [None, "s1", "s1", "s1", None, None]
    assert "common line" in project.work.blame(f"{PATH}:5")[0]["why"]


def test_two_sessions_that_wrote_a_line_are_told_apart_only_by_time_or_git(project):
    project.wrote("codex/s1", 2, ["size = 20", "limit = 30"])
    project.wrote("claude/s2", 4, ["size = 20", "limit = 30", "ttl = 40"])
    project.save(["size = 20"])
    project.commit(3)
    project.save(["size = 20", "limit = 30", "ttl = 40"])
    project.commit(6)
    assert project.sessions() == ["s1", None, "s2"]
    assert "claude/s2, codex/s1" in project.work.blame(f"{PATH}:2")[0]["why"]
    project.wrote("gemini/s3", 5, ["limit = 30"], Commit(project.git("rev-parse", "--short", "HEAD")))
    assert project.sessions() == ["s1", "s3", "s2"]


def test_a_file_is_found_from_a_subfolder_or_worktree_however_it_is_saved(project, tmp_path):
    project.wrote("codex/s1", 2, ["name = 'café'"])
    tree = tmp_path.resolve() / "tree"
    project.git("worktree", "add", "-q", str(tree))
    for encoding in ("utf-8-sig", "utf-16", "cp1252"):
        (tree / PATH).write_bytes("name = 'café'\r\n".encode(encoding))
        for folder, given in (
            (tree / "src", "cache.py:1"),
            (tree, "src\\cache.py:1:8"),
            (project.root, f"{tree / PATH}:1"),
        ):
            with Workspace.open(folder) as work:
                assert [(one["line"], one["actor"], one["session"]) for one in work.blame(given)] == [
                    (1, "codex", "s1")
                ]


def test_one_line_has_what_was_asked_told_and_decided(operator, agent, claude, handoff, root):
    claim = claude.claim("The cache is per process")
    codex = agent("codex", "s1")
    codex.resume()
    decision = codex.decide("Look up by key", because="Scans are slow")
    capture(
        operator,
        "codex/s1",
        Turn(0, 5, "Speed up the cache"),
        Turn(5, 9, "Add \x1b[2J it"),
        Turn(9, 12, "", (Edit("cache.py", tuple(NEW)),)),
    )
    claude.claim("Said too late")
    codex.resume()
    (root / "cache.py").write_text("\n".join(OLD + NEW))
    (line,) = operator.blame("cache.py:6")
    assert (line["goal"], line["asked"]) == ("Speed up the cache", "Add \\x1b[2J it")
    assert [one["id"] for one in line["told"] + line["decided"]] == [claim.id, decision.id]
    printed = handoff("blame", "cache.py:6").stdout
    assert printed.startswith("cache.py:6 was written by codex") and "Scans are slow" in printed
    assert handoff("blame", "cache.py").stdout.splitlines()[1:] == [
        "unknown",
        "  1-4",
        'codex/s1, asked "Add \\x1b[2J it"',
        "  5-8",
    ]


def test_documents_stay_documents_and_bad_input_is_named(operator, root):
    (root / "docs").mkdir()
    for path in (root / "docs/handshake.md", root / "handshake", root.parent / "outside.py"):
        path.write_text("one line\n")
    (root / "logo.png").write_bytes(bytes(range(256)))
    assert operator.blame("HANDSHAKE.md") == operator.blame() and "author" in operator.blame()[0]
    assert [line["line"] for line in operator.blame("HANDSHAKE.md:2")] == [2]
    assert operator.blame("docs/handshake.md")[0]["text"] == "one line"
    for given, cause in (
        ("docs/handshake.md:2", "has 1 line"),
        ("logo.png", "not a text"),
        ("../outside.py", "outside"),
    ):
        with pytest.raises(Refused, match=cause):
            operator.blame(given)
    with pytest.raises(NotFound, match="no file"):
        operator.blame("gone.py:3")
