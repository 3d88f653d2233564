import shutil
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256

import pytest

from handoff_ledger import Refused, Unavailable, Workspace


def test_a_batch_is_unseen_and_unrendered_until_it_ends(root, claude, codex):
    with claude.batch():
        first = claude.claim("First")
        claude.claim("Second", replaces=first)
        assert "Second" in claude.show().text
        assert not codex.log(type="claim") and "Second" not in (root / "HANDSHAKE.md").read_text()
    assert "Second" in (root / "HANDSHAKE.md").read_text() and codex.verify().intact


def test_an_exception_undoes_the_whole_batch(claude):
    with pytest.raises(ZeroDivisionError), claude.batch():
        claude.claim("Undone")
        raise ZeroDivisionError
    claude.claim("Kept")
    assert [event["body"]["text"] for event in claude.log(type="claim")] == ["Kept"] and claude.verify().intact


def test_a_refusal_that_is_caught_leaves_the_batch_usable(claude):
    with claude.batch():
        with pytest.raises(Refused):
            claude.claim("é" * 600_000)
        claude.claim("Kept")
    assert len(claude.log(type="claim")) == 1 and claude.verify().intact


def test_a_batch_tells_of_a_rescue(root, claude):
    (root / "HANDSHAKE.md").write_text("Mine\n")
    with claude.batch():
        last = claude.claim("Next")
    assert "changed outside the ledger" in last.warnings[0]


def test_a_thread_never_waits_for_its_own_batch(claude, codex):
    codex.claim("Before")
    with claude.batch():
        claude.claim("Inside")
        for attempt in (lambda: codex.claim("Also inside"), claude.close, claude.verify, claude.backup):
            with pytest.raises(Refused, match="after"):
                attempt()
        codex.close()
    assert len(claude.log(type="claim")) == 2 and claude.verify().intact


def test_threads_take_turns(claude, codex):
    with ThreadPoolExecutor(4) as pool:
        written = list(pool.map(lambda work: work.claim("A fact").id, [claude, codex] * 6))
    assert {event["id"] for event in claude.log(type="claim")} == set(written) and claude.verify().intact


@pytest.mark.parametrize("path", [None, "../kept", "../deep/er"])
def test_a_backup_is_a_workspace_that_verifies(root, claude, path):
    claude.claim("Still in the WAL")
    page = (root / "HANDSHAKE.md").read_bytes()
    claude.backup(path)
    body = claude.log(type="backup")[0]["body"]
    copy = root / body["path"]
    assert sha256((copy / ".handoff/ledger.db").read_bytes()).hexdigest() == body["sha256"]
    assert (copy / "HANDSHAKE.md").read_bytes() == page and (copy / ".handoff/.gitignore").exists()
    with Workspace.open(copy, agent="codex") as work:
        assert work.verify().intact
        work.claim("In the copy")
        assert work.verify().intact
    assert claude.verify().intact


def test_a_database_backup_put_back_is_a_rollback_that_repair_completes(root, claude):
    claude.backup("../kept.db")
    claude.claim("After the backup")
    claude.close()
    shutil.copyfile(root.parent / "kept.db", root / ".handoff/ledger.db")
    assert claude.verify().exit_code == 3
    assert claude.repair()["whole"] and "After the backup" in claude.show().text


def import_a_file(work, number):
    file = work.root / f"HANDOFF-{number}.md"
    file.write_text(f"# Handoff\n\n## Next steps\n- Run {number}\n" + " " * 20_000)
    work.import_files(file)


WRITES = {
    "long notes": lambda work, number: work.note("word " * 2000),
    "short claims": lambda work, number: work.claim(f"Run {number} failed"),
    "claims and reads": lambda work, number: (work.claim(f"Run {number} failed"), work.status()),
    "attachments": import_a_file,
}


@pytest.mark.parametrize("room", [3, 10, 60])
@pytest.mark.parametrize("write", WRITES)
def test_a_batch_that_goes_on_after_a_full_disk_records_nothing(claude, write, room):
    claude.claim("Before")
    before, db = claude.log(), claude._store().db
    (pages,) = db.execute("PRAGMA page_count").fetchone()
    db.execute(f"PRAGMA max_page_count = {pages + room}")
    with pytest.raises(Unavailable, match=r"failed|full"), claude.batch():
        with pytest.raises(Unavailable, match="full"):
            for number in range(1000):
                WRITES[write](claude, number)
        db.execute("PRAGMA max_page_count = 1000000")
        claude.claim("With room again")
    assert claude.log() == before and claude.verify().intact
    claude.claim("After")
    assert claude.verify().intact


def test_a_batch_that_goes_on_after_an_interruption_inside_a_write_records_nothing(claude, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with pytest.raises(Unavailable, match="earlier write in this batch failed"), claude.batch():
        claude.claim("First")
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr("projections.rules.handshake_layout.place", interrupt)
            claude.claim("Half recorded")
    assert not claude.log(type="claim") and claude.verify().intact
