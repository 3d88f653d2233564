import base64
import json
import os
import re
import subprocess
import sys
import zlib
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import pytest

from handoff_ledger import Workspace
from handoff_ledger.transcripts.lines import LinesTranscript
from handoff_ledger.transcripts.turns import Edit, Turn
from tests.workspace.capture.told import capture
from tests.workspace.capture.written import Written

IN_PROMPT = "ghp_" + "q7Lm2Xv9Rt4Kp8Zs1Nd6Wb3Hc5Jf0Gy7Ua2E"
IN_OUTPUT = "AKIA" + "Q7LM2XV9RT4KP8ZS"
PROMPT = "Rewrite the heron counter before the marmalade audit on Friday"


def git(folder, *arguments):
    identity = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True).stdout


def holding(text, *folders):
    return finder(*folders)(text)


def finder(*folders):
    """Finds the files that hold a text, also as base64 or compressed, and the repositories with an object that does."""

    def forms(data):
        yield data
        for run in re.findall(rb"[A-Za-z0-9+/]{40,}", data):
            yield base64.b64decode(run[: len(run) // 4 * 4])
        for start in re.finditer(rb"\x78[\x01\x9c\xda]|\x1f\x8b", data):
            with suppress(zlib.error):
                yield zlib.decompressobj(47).decompress(data[start.start() :])

    def content(file):
        return (
            git(file.parent, "cat-file", "--batch-all-objects", "--batch") if is_repository(file) else file.read_bytes()
        )

    def is_repository(file):
        return file.name == "HEAD" and (file.parent / "objects").is_dir()

    files = (file for folder in folders for file in folder.rglob("*") if file.is_file())
    read = {file: b"".join(forms(content(file))) for file in files}
    return lambda text: [file for file, data in read.items() if text.encode() in data]


@pytest.fixture
def run(handoff_here):
    def run(*arguments, exits=0):
        done = handoff_here(*arguments, exits=exits)
        return done.stdout + done.stderr * bool(exits)

    return run


@pytest.fixture
def session(root):
    written = Written(root).prompt(f"{PROMPT}, with {IN_PROMPT}").write("heron.py", "count = 1\n")
    return written.run(f"deploy --token {IN_PROMPT}", f"key {IN_OUTPUT}\nwalrus output", 1).say("The pelican is done.")


@pytest.fixture
def origin(root, tmp_path):
    git(tmp_path, "init", "-q", "--bare", "origin.git")
    git(root, "init", "-qb", "main")
    git(root, "remote", "add", "origin", tmp_path / "origin.git")
    return tmp_path / "origin.git"


def work_on(handoff, session):
    payload = {"session_id": session.session, "transcript_path": str(session.path), "cwd": session.folder}
    for event in ("start", "end"):
        handoff("hook", "claude", event, stdin=json.dumps(payload))


def imported(work, session):
    return work.import_files(session.path)["files"][0]


def text_file(work, capture):
    with work._reading() as view:
        return work._texts(view.state).file_of(view.state.event(capture))


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["private", "shared"])
def test_secrets_are_in_no_file_and_text_travels_only_if_shared(
    run, handoff, root, home, tmp_path, origin, session, mode
):
    said = run("setup", "claude", "--share", "--capture", mode, "--as", "operator")
    assert "Imported 1 past session of Claude Code." in said
    assert "heron" in run("search", "marmalade")
    live = Written(root, "s2").prompt(f"Ring the bittern with {IN_PROMPT}").say("Ringed.")
    work_on(
        handoff, live.prompt("Now feed the avocet").write("feed.py", "a = 1").run(f"pytest {IN_PROMPT}", IN_OUTPUT, 1)
    )
    run("audit", "--json")
    run("backup", tmp_path / "copy", "--as", "operator")
    run("view", "--export", tmp_path / "page.html")
    run("replay", "--at", "2099-01-01", "--out", tmp_path / "replayed")
    git(root, "add", "-A")
    git(root, "commit", "-m", "Set up")
    git(root, "push", "origin", "main")
    run("sync")
    on_remote, anywhere = finder(origin), finder(tmp_path, home)
    assert on_remote("heron.py"), "the facts travel, and this search can see them"
    assert on_remote("Ring the bittern"), "the automatic handoff's goal travels"
    assert anywhere(IN_PROMPT) == anywhere(IN_OUTPUT) == []
    for words in ("marmalade audit", "walrus output", "pelican is done", "feed the avocet"):
        assert bool(on_remote(words)) == (mode == "shared")
        if mode == "private":
            assert [file.parent.name for file in anywhere(words)] == ["captured"]


@pytest.mark.slow
def test_a_redaction_reaches_the_private_text_on_another_machine(operator, tmp_path, session):
    operator.add_remote("team", str(tmp_path / "remote"))
    operator.sync()
    (other := tmp_path / "other").mkdir()
    with Workspace.join(other, str(tmp_path / "remote"), agent="claude", home=tmp_path / "other-home") as there:
        capture = imported(there, session)["id"]
        there.sync()
        operator.sync()
        assert operator.verify().intact and holding("marmalade", tmp_path)
        operator.redact(capture, why="Private", text="marmalade")
        operator.sync()
        there.sync()
        assert imported(there, session.run("ls"))["entries"] == {}
        assert holding("marmalade", tmp_path) == []


def test_only_the_operator_shares_text_and_only_on_this_machine(run, root, session):
    assert "Only the operator" in run("setup", "--capture", "shared", "--as", "claude", exits=1)
    assert not (root / ".handoff").exists()
    assert "Would import 1 past session" in run("setup", "claude", "--dry-run")
    assert "stay on this machine" in run("setup", "claude")
    settings = (root / ".handoff/config.toml").read_bytes()
    assert "go into the ledger" in run("setup", "--capture", "shared", "--as", "operator")
    assert (root / ".handoff/config.toml").read_bytes() == settings
    assert json.loads(run("setup", "--json"))["capture"] == "shared"
    assert holding("marmalade", root) == [], "what was captured earlier stays private"


def test_capture_is_off_until_setup_stays_off_if_turned_off_and_is_undone(run, operator, root, home, session):
    def captures():
        with Workspace.open(root) as work:
            return work.layout.config.captures, len(work.log(type="capture"))

    run("connect", "claude")
    assert captures() == (False, 0)
    run("setup", "--capture", "off")
    assert "No sessions are captured" in run("setup")
    run("setup", "--capture", "shared", "--as", "operator", "--dry-run")
    assert captures() == (False, 0) and not list(home.glob("ledgers/*/share-captures"))
    run("setup", "--capture", "shared", "--as", "operator")
    assert captures() == (True, 1) and list(home.glob("ledgers/*/share-captures"))
    run("setup", "--undo")
    assert captures() == (False, 1) and not list(home.glob("ledgers/*/share-captures"))


def test_verify_finds_changed_text_and_its_remedy_works(operator, session):
    file = text_file(operator, capture := imported(operator, session)["id"])
    file.write_bytes(file.read_bytes().replace(b"Friday", b"Monday"))
    verdict = operator.verify()
    assert (verdict.exit_code, [(one.kind, one.event) for one in verdict.problems]) == (4, [("captured_text", capture)])
    assert str(file) in verdict.remedy and not operator.search("Monday")
    file.unlink()
    assert operator.verify().intact


@pytest.mark.parametrize("named", ["first capture", "first capture by text", "claim"])
def test_redact_reaches_every_copy_and_no_import_brings_it_back(operator, claude, root, home, session, named):
    first = imported(operator, session)["id"]
    imported(operator, session.run("ls"))
    unrelated = imported(operator, Written(root, "s2").prompt("Paint the boathouse"))["id"]
    claim = claude.claim(PROMPT)
    assert operator.search("marmalade")
    text = "marmalade audit" if named.endswith("text") else None
    result = operator.redact(claim if named == "claim" else first, why="Private", text=text)
    assert (
        not result["failed"] and holding("marmalade", home / "ledgers" / operator.status()["ledger"] / "captured") == []
    )
    assert text_file(operator, unrelated).exists()
    for _ in range(2):
        again = imported(operator, session.run("ls"))
        assert (again["entries"], again["sessions"][0]["goal"]) == ({}, None)
    assert imported(operator, session.prompt("Now the docs"))["entries"] == {"turn": 1}
    assert [hit["id"] for hit in operator.search("marmalade")] == [claim.id] * (named == "first capture")
    assert operator.verify().intact


@pytest.mark.slow
@pytest.mark.parametrize("text", [None, "egret"])
def test_redact_reaches_the_automatic_handoffs_copy_of_the_goal(run, handoff, root, home, text):
    run("setup", "claude")
    work_on(handoff, session := Written(root).prompt("Count egret nests").write("nests.py", "a = 1"))
    assert "Count egret nests" in (root / "HANDSHAKE.md").read_text()
    with Workspace.open(root, agent="operator") as work:
        work.redact(work.log(type="capture")[0]["id"], why="Private", text=text)
    work_on(handoff, session.run("ls").prompt("Now the docs").write("docs.md", "Nests"))
    assert holding("egret", root, home) == []


def test_redact_finds_an_automatic_handoff_under_a_generated_session_id_without_the_text(operator, root, home):
    began, handoffs = datetime.now(UTC) - timedelta(minutes=1), {}
    for session in ("s1", "s10"):
        with Workspace.open(root, agent="gemini", session=f"{len(handoffs):08x}") as shell:
            shell.claim("Nests are counted weekly")
        (captured,) = capture(operator, f"gemini/{session}", Turn(0, 10, "Count egret nests", (Edit("nests.py"),)))
        with Workspace.open(root, agent="gemini", session=session) as hook:
            handoffs[session] = captured.id, (seam := hook.automatic_seam("It ended.", since=began)).id
        assert seam.session != session
    text_file(operator, handoffs["s1"][0]).unlink()
    assert tuple(event["id"] for event in operator.redact(handoffs["s1"][0], why="Private")["events"]) == handoffs["s1"]


def test_audit_names_a_changed_transcript_and_hashes_only_files_that_changed(operator, session, monkeypatch):
    def alarms():
        return [finding["id"] for finding in operator.audit() if finding["kind"] == "transcript-changed"]

    capture = imported(operator, session)["id"]
    session.prompt("More work")
    assert alarms() == []
    with monkeypatch.context() as patch:
        patch.setattr(LinesTranscript, "digest", None)
        assert alarms() == []
    sound, times = session.path.read_bytes(), session.path.stat()
    for changed in (sound.replace(b"Exit code 1", b"Exit code 0"), sound[:900], sound.partition(b"\n")[2], b""):
        session.path.write_bytes(changed)
        os.utime(session.path, ns=(times.st_atime_ns, times.st_mtime_ns + (sys.platform == "win32") * 1000))
        assert alarms() == [capture]
    session.path.write_bytes(sound)
    assert alarms() == []
    session.path.unlink()
    assert alarms() == []
