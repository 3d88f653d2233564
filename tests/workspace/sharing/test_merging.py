import json
import shutil
import time

import pytest

from handoff_ledger import HandoffError, Workspace
from ledger.disk import locked
from ledger.remotes.folder import FolderRemote
from tests.ledger.remotes.strands import git
from tests.system.histories.driver import generated_files


def level(*copies):
    return [work.sync() for work in (*copies, *copies[:-1])]


def fall_behind(work):
    """Make this copy's next event sort after the other's."""
    for number in range(4):
        work.note(f"Step {number}")


def test_only_what_is_new_travels(operator, claude, laptop, monkeypatch):
    fetched, real = [], FolderRemote.fetch
    monkeypatch.setattr(FolderRemote, "fetch", lambda *given: (fetched.append(one) or one for one in real(*given)))
    operator.order("Never deploy on a spring tide")
    assert operator.remotes()[0]["waiting"] == 1
    assert (operator.sync().sent, laptop.sync().received, len(fetched)) == (1, 1, 1)
    assert (operator.sync().text, operator.remotes()[0]["waiting"]) == ("team: up to date.", 0)


def two_acks(claude, laptop, sync):
    seam = claude.seam(goal="g", stopped="s", next="run make", to="anyone")
    sync()
    with claude.acting_as("gemini") as gemini:
        gemini.ack(seam, understood="u", first_action="make")
    fall_behind(laptop)
    return laptop.ack(seam, understood="u", first_action="make")


def two_takers(claude, laptop, sync):
    claude.add_task("Read the gauge")
    sync()
    claude.start_task()
    fall_behind(laptop)
    return laptop.start_task()


def two_rollups(claude, laptop, sync):
    claude.seam(goal="g", stopped="s", next="run make")
    claude.end_session()
    sync()
    claude.rollup(slug="tides")
    fall_behind(laptop)
    return laptop.rollup(slug="tides")


def a_revocation(claude, laptop, sync):
    with claude.acting_as("operator") as operator:
        operator.revoke_key("codex", why="Its key was pasted in a chat")
    return laptop.claim("Written with the revoked key")


@pytest.mark.parametrize("race", [two_acks, two_takers, two_rollups, a_revocation])
def test_the_loser_of_a_race_is_told_by_sync_and_in_its_next_resume(operator, claude, laptop, race):
    loser = race(claude, laptop, lambda: level(operator, laptop))
    laptop.resume()  # a look between the event and the news of it

    here, there, _ = level(operator, laptop)

    assert here.lost == [] and [one["id"] for one in there.lost] == [loser.id] and loser.short_id in there.text
    assert f"your {loser.type} {loser.short_id}" in laptop.resume().text
    assert generated_files(operator.root) == generated_files(laptop.root)
    assert laptop.log(type="backup") == [] and laptop.verify().intact and operator.verify().intact
    if race is not a_revocation:
        assert f"your {loser.type}" not in laptop.resume().text


def holders(secret, *folders):
    return [path for folder in folders for path in folder.rglob("*") if path.is_file() and secret in path.read_bytes()]


def test_a_redaction_reaches_every_copy_and_the_text_never_comes_back(operator, claude, laptop, join, tmp_path):
    claim = claude.claim("The gate code is heron-lantern-4417")
    level(operator, laptop)
    stale = join("stale", str(tmp_path / "drive"))
    operator.redact(claim, why="A secret")
    level(operator, laptop)
    newcomer = join("newcomer", str(tmp_path / "drive"))
    stale.sync(resend=True)

    copies = (operator, laptop, stale, newcomer)
    assert all(work.verify().intact for work in copies)
    assert holders(b"heron-lantern", tmp_path, operator.home.folder) == []


def test_pulled_events_reach_the_spare_copy(operator, claude, laptop):
    claim = claude.claim("Tides are cached")
    level(operator, laptop)
    spare = laptop.home.spare(laptop.layout.ledger_id)
    chain = operator.home.last_at(operator.layout.database).chain
    assert any(b"Tides are cached" in (body or b"") for _, body, _ in spare.fetch(chain)), claim


def test_a_credential_admits_a_throwaway_machine(operator, folder_url, join, monkeypatch):
    secret, _ = operator.issue_credential("CI")
    operator.add_remote("team", folder_url)
    operator.sync()
    with monkeypatch.context() as container:
        container.setenv("HANDOFF_CREDENTIAL", secret)
        runner = join("runner", folder_url)
        runner.claim("The suite passes")
        runner.sync()
    assert operator.sync().complete and operator.keys()["waiting"] == [] and operator.status()["claims"] == 1


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "-c", "user.name=t", "-c", "user.email=t@example.com", "commit", "-m", "Work")


def test_a_clone_joins_and_git_s_merges_raise_no_alarm(operator, claude, root, folder_url, tmp_path, join):
    operator.add_remote("team", folder_url)
    operator.sync()
    git(root, "init", "-b", "main")
    commit(root)
    git(tmp_path, "clone", str(root), "clone")
    with pytest.raises(HandoffError, match="handoff join"), Workspace.open(tmp_path / "clone") as work:
        work.resume()
    clone = join("clone", None)
    assert not (clone.home.folder / "ledgers" / clone.layout.ledger_id / "keys").exists() and clone.verify().intact

    claude.claim("Tides are cached")
    operator.sync()
    commit(root)
    git(clone.root, "pull")
    assert clone.verify().unchecked == ["HANDSHAKE.md"]
    clone.claim("Written before the sync")
    clone.sync()
    assert clone.verify().intact and clone.verify().unchecked == [] and clone.log(type="backup") == []

    handshake = clone.root / "HANDSHAKE.md"
    true = handshake.read_text()
    handshake.write_text(f"<<<<<<< HEAD\n{true}=======\n{(root / 'HANDSHAKE.md').read_text()}>>>>>>> main\n")
    clone.render()
    assert handshake.read_text() == true and clone.verify().intact


def test_a_handoff_is_sent_at_once_or_says_that_it_was_not(operator, laptop, handoff, tmp_path):
    seam = ["seam", "--goal", "g", "--stopped", "s", "--next", "run make", "--to", "anyone", "--as", "claude"]
    sent = handoff(*seam)
    assert sent.stderr == "" and laptop.sync().received and sent.stdout.strip() in laptop.resume().text
    operator.add_remote("away", str(tmp_path / "unmounted" / "ledger"))

    taken = handoff("ack", sent.stdout.strip(), "--understood", "u", "--first-action", "make", "--as", "gemini")

    assert "Recorded, but not sent. Remote away could not be used." in taken.stderr
    assert "not sent. Next: handoff sync" in handoff("status").stdout
    assert "Remote away was not used as an anchor" in handoff("verify").stdout


@pytest.mark.parametrize("held", ["the sync's lock", "the write lock, so that the hook's own work fails"])
def test_a_hook_begins_a_sync_and_does_not_wait_for_it(held, operator, agent, laptop, handoff, root):
    claim = agent("claude", "one").claim("Tides are cached")
    operator.sync_in_hooks(True)
    with locked(operator.layout.local / "sync.lock" if "sync" in held else operator.layout.lock):
        handoff("hook", "claude", "end", stdin=json.dumps({"session_id": "one", "cwd": str(root)}))
        assert operator.remotes()[0]["waiting"]
    deadline = time.monotonic() + 60
    while operator.remotes()[0]["waiting"] and time.monotonic() < deadline:
        time.sleep(0.1)
    laptop.sync()
    assert claim.id in {event["id"] for event in laptop.log()}


def test_a_copy_that_is_behind_its_anchor_does_not_sync(operator, claude, laptop, tmp_path):
    operator.backup(tmp_path / "older.db")
    claude.claim("Tides are cached")
    claude.close()
    operator.close()
    shutil.copyfile(tmp_path / "older.db", operator.layout.database)
    with pytest.raises(HandoffError, match="rolled back"):
        operator.sync()


def test_a_join_after_a_mistaken_init_changes_nothing(operator, folder_url, join, tmp_path):
    operator.add_remote("team", folder_url)
    operator.sync()
    (tmp_path / "other").mkdir()
    with Workspace.init(tmp_path / "other", agent="operator", home=tmp_path / "home-of-other") as other:
        with pytest.raises(HandoffError, match="already has a ledger"):
            join("other", folder_url)
        assert other.remotes() == []
