import subprocess
from pathlib import Path

import pytest

from handoff_ledger import Workspace
from handoff_ledger.capture import importing
from handoff_ledger.transcripts.turns import Command, Edit, Turn
from ledger.disk import locked
from tests.workspace.capture.told import capture
from tests.workspace.capture.written import Written


def bodies(work):
    return [event["body"] for event in reversed(work.log(type="capture"))]


@pytest.fixture
def elsewhere(tmp_path):
    session = Written("C:\\projects\\shop", path=tmp_path / "notes.md").prompt("hi").say("Hello.")
    return session.prompt("Fix the cache").write("src/cache.py", "size = 2\n").run("pytest", "1 failed", 1).run("ls")


def test_a_transcript_from_another_machine_is_known_by_content_and_imported_once(operator, elsewhere):
    described = {"id": "s1", "host": "claude", "goal": "Fix the cache", "prompts": 2, "commands": 2, "failed": 1}
    sessions = [described | {"files": ["src/cache.py"]}]
    for options, entries, events in (({"dry_run": True}, {"turn": 2}, 0), ({}, {"turn": 2}, 1), ({}, {}, 1)):
        (file,) = operator.import_files(elsewhere.path, **options)["files"]
        assert (file["sessions"], file["entries"], file["handoffs"]) == (sessions, entries, [])
        assert len(bodies(operator)) == events
    elsewhere.say("Done.").prompt("Now the docs")
    (file,) = operator.import_files(elsewhere.path)["files"]
    assert (file["entries"], file["already_imported"], file["sessions"][0]["prompts"]) == ({"turn": 2}, 1, 3)
    assert operator.verify().intact


def test_the_sessions_of_every_worktree_are_found_and_leave_nothing_waiting(operator, root, claude):
    tree = root.with_name("other")
    for command in (["init"], ["commit", "--allow-empty", "-mA"], ["worktree", "add", tree]):
        subprocess.run(["git", "-c", "user.name=A", "-c", "user.email=a@example.com", *command], cwd=root, check=True)
    for folder, session in ((root, "here"), (tree, "there"), (root.with_name("tidewatch-old"), "not-ours")):
        Written(folder, session).prompt("Fix the cache").write("cache.py", "a = 1").say("Next: the docs.")
    before = (root / "HANDSHAKE.md").read_bytes()
    files = operator.import_files(sessions=True)["files"]
    found = sorted((session["id"], session["files"]) for file in files for session in file["sessions"])
    assert found == [("here", ["cache.py"]), ("there", ["cache.py"])]
    assert (root / "HANDSHAKE.md").read_bytes() == before
    assert operator.audit() == []
    assert "cache" not in claude.resume().text


def test_a_sub_agent_adds_its_files_to_its_session_and_nothing_to_the_counts(operator, root):
    own = Written(root).prompt("Fix the cache").run("ls")
    helper = Written(root, path=own.path.with_suffix("") / "subagents/agent-a1.jsonl")
    helper.prompt("Write the tests").write("test_cache.py", "a = 1").run("pytest", "1 failed", 1)
    helper.path.write_text(helper.path.read_text().replace('"isSidechain":false', '"isSidechain":true,"agentId":"a1"'))
    (file,) = operator.import_files(sessions=True)["files"]
    (session,) = file["sessions"]
    assert [session[key] for key in ("prompts", "commands", "failed", "files")] == [1, 1, 0, ["test_cache.py"]]
    assert [body.get("subagent") for body in bodies(operator)] == [None, "a1"]


def test_a_file_of_an_unknown_host_is_refused_and_the_rest_are_imported(operator, elsewhere, root):
    (root / "other.jsonl").write_text('{"speaker": "human", "words": "a private prompt"}\n')
    (root / "torn.json").write_text('{\n  "sessionId": "g1",\n  "messages": [{"type": "user", "content": "a priv')
    (root / "saved.txt").write_bytes(elsewhere.path.read_text().encode("utf-16"))
    files = operator.import_files(["gone.jsonl", "other.jsonl", "torn.json", "saved.txt", elsewhere.path])["files"]
    assert [file["kind"] for file in files] == [*["refused"] * 4, "transcript"]
    assert "UTF-16" in files[3]["warnings"][0]
    assert [event["type"] for event in operator.log() if event["type"] in ("import", "capture")] == ["capture"]


def test_data_that_is_no_conversation_is_kept_as_plain_text(operator, root):
    (root / "visits.jsonl").write_text('{"sessionId": "v1", "page": "/tides", "type": "user"}\n')
    (root / "notes.db").write_text("The cache is per process\n")
    files = operator.import_files(["visits.jsonl", "notes.db"])["files"]
    assert all(file["id"] and "sessions" not in file for file in files)
    assert len(operator.log(type="import")) == 2


def test_a_transcript_is_imported_without_an_actor(operator, root, elsewhere):
    with Workspace.open(root) as nobody:
        assert nobody.import_files(elsewhere.path)["files"][0]["entries"] == {"turn": 2}


def test_a_handoff_that_quotes_a_transcript_is_still_a_handoff(operator, elsewhere, root):
    (root / "HANDOFF.md").write_text(
        f"# Handoff\n\n## Next steps\n\n- Parse these\n\n```\n{elsewhere.path.read_text()}```\n"
    )
    (file,) = operator.import_files("HANDOFF.md")["files"]
    assert "sessions" not in file and len(file["handoffs"]) == 1


def test_the_write_lock_is_free_while_transcripts_are_read(operator, root, monkeypatch):
    monkeypatch.setattr(importing, "_SIGN_AT_DRAFTS", 1)
    for session in "abc":
        Written(root, session).prompt("Fix the cache")
    seen = []

    def write_meanwhile(done, total):
        with locked(operator.layout.lock, 0):
            seen.append(len(bodies(operator)))

    operator.import_files(sessions=True, progress=write_meanwhile)
    assert seen == [1, 2, 3]


def test_no_line_of_an_ignored_or_secret_file_gets_a_checksum(operator, root):
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    (root / ".gitignore").write_text("private/\n")
    paths = ["src/a.py", ":odd.py", "src/secrets.py", "private/b.py", ".env", "app/.env.local", "deploy/key.pem"]
    capture(operator, "codex/s1", Turn(0, 10, "Go", tuple(Edit(path, ("pin = 1234",)) for path in paths)))
    (turn,) = bodies(operator)[0]["turns"]
    assert [file["path"] for file in turn["files"]] == paths
    assert [file["path"] for file in turn["files"] if "lines" in file] == paths[:3]


def test_a_turn_of_any_size_fits_in_an_event(operator):
    lines = tuple(f"line {number}" for number in range(2000))
    steps = [Edit(f"file{number}.py", lines) for number in range(60)] + [Command("ls", 0, "\x01" * 4000)] * 200
    capture(operator, "codex/s1", Turn(0, 10, "Generate it all", tuple(steps)), Turn(10, 20, "Thanks"))
    first, second = (body["turns"] for body in bodies(operator))
    assert (len(first[0]["files"]), first[0]["commands"], second[0]["start"]) == (60, 200, 10)
    assert operator.verify().intact


def test_a_project_inside_another_keeps_its_own_sessions(operator, root):
    for name in ("plain", "inner"):
        (root / name / "src").mkdir(parents=True)
        Written(root / name / "src", name).prompt(f"Work in {name}").say("Done.")
    with Workspace.init(root / "inner", agent="operator") as inner:
        assert sessions_found(inner) == ["inner"]
    assert sessions_found(operator) == ["plain"]


def test_the_personal_ledger_takes_no_repositorys_sessions():
    user = Path.home().resolve()
    subprocess.run(["git", "init", "-q", user / "shop"], check=True)
    Written(user / "shop", "shop").prompt("Fix the till").say("Done.")
    Written(user, "personal").prompt("Tidy my notes").say("Done.")
    with Workspace.init(user, agent="operator") as personal:
        assert sessions_found(personal) == ["personal"]


def sessions_found(work):
    return [session["id"] for file in work.import_files(sessions=True)["files"] for session in file["sessions"]]
