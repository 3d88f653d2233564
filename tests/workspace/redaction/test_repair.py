import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from handoff_ledger import Workspace
from handoff_ledger.errors import Refused


def query(root, sql, *parameters):
    with closing(sqlite3.connect(root / ".handoff/ledger.db")) as db, db:
        return db.execute(sql, parameters).fetchall()


def repairs(root):
    return [actor for (actor,) in query(root, "SELECT actor FROM events WHERE type = 'repair' ORDER BY clock")]


def lose_database(root):
    for file in (root / ".handoff").glob("ledger.db*"):
        file.unlink()


def clean(root):
    for arguments in (["init"], ["add", ".handoff/config.toml"], ["clean", "-xdf"]):
        subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)


@pytest.mark.parametrize("harm", [clean, lambda root: (root / ".handoff/ledger.db").write_bytes(b"junk" * 2000)])
def test_commands_name_the_repair_and_one_repair_brings_every_event_back(operator, claude, root, handoff_here, harm):
    claude.claim("The cache is per process")
    claude.close()
    operator.close()
    before = set(query(root, "SELECT note, body FROM events"))
    harm(root)
    for command in (["resume"], ["note", "x", "--as", "claude"], ["init"]):
        done = handoff_here(*command, exits=None)
        assert done.returncode and "handoff repair" in done.stderr
    assert handoff_here("repair").stdout.startswith("Repaired: the ledger is whole again")
    assert before < set(query(root, "SELECT note, body FROM events"))
    assert repairs(root) == ["machine"] and operator.verify().intact


def test_a_repair_of_caches_alone_records_nothing(operator, claude, root):
    claude.claim("The cache is per process")
    query(root, "DELETE FROM lists")
    assert operator.repair()["recorded"] is None and repairs(root) == [] and operator.verify().intact


@pytest.mark.parametrize("name", ["folder", "alone.db"])
def test_a_backup_supplies_what_the_spare_copy_lacks(operator, claude, root, home, tmp_path, name):
    claude.claim("The cache is per process")
    operator.backup(tmp_path / name)
    claude.close()
    operator.close()
    lose_database(root)
    shutil.rmtree(home)
    result = operator.repair(tmp_path / name)
    assert result["whole"] and result["restored"] == 3 and operator.verify().intact
    assert "The cache is per process" in (root / "HANDSHAKE.md").read_text()


def test_only_a_backup_of_this_ledger_is_taken(operator, root, tmp_path):
    Workspace.init(tmp_path / "other").close()
    (tmp_path / "junk.db").write_text("junk")
    for path in ("other", "junk.db", "absent"):
        with pytest.raises(Refused):
            operator.repair(tmp_path / path)
    assert operator.verify().events == 1


def test_a_redaction_closes_the_matter_of_a_body_that_was_lost_everywhere(operator, claude, root, home):
    lost = claude.claim("The cache is per process")
    query(root, "UPDATE events SET body = NULL, salt = NULL WHERE id = ?", lost.id)
    for file in home.rglob("*.bodies"):
        file.unlink()
    assert [problem.kind for problem in operator.verify().problems] == ["body_missing"]
    assert "handoff redact" in operator.repair()["next"][0]
    operator.redact(lost, why="Lost with the disk")
    assert operator.verify().intact


def test_an_agent_s_redaction_excuses_no_missing_body(claude, root):
    claim = claude.claim("The cache is per process")
    with claude._writing() as transaction:
        transaction.writer.append("claude", "redaction", {"why": "Mine"}, {"targets": [claim.id]})
    query(root, "UPDATE events SET body = NULL, salt = NULL WHERE id = ?", claim.id)
    assert [problem.kind for problem in claude.verify().problems] == ["body_missing"]


def test_a_fork_is_an_alarm_until_the_operator_records_both_tips(operator, claude, root, home, tmp_path):
    claude.claim("Before the machine was cloned")
    claude.close()
    operator.close()
    images = {folder: shutil.copytree(folder, tmp_path / f"image-{folder.name}") for folder in (root, home)}
    theirs = claude.claim("Said on the clone")
    claude.close()
    shutil.copyfile(root / ".handoff/ledger.db", tmp_path / "clone.db")
    for folder, image in images.items():
        shutil.rmtree(folder)
        shutil.copytree(image, folder)
    ours = claude.claim("Said on the original")

    assert not claude.repair(tmp_path / "clone.db")["whole"]
    assert [problem.kind for problem in operator.verify().problems] == ["fork"]
    settled = operator.repair()
    [(note,)] = query(root, "SELECT note FROM events WHERE id = ?", settled["recorded"])
    assert settled["whole"] and ours.id in note and theirs.id in note
    verdict = operator.verify()
    assert (verdict.exit_code, verdict.remarks) == (0, []) and operator.repair()["recorded"] is None

    claude.close()
    operator.close()
    lose_database(root)
    assert operator.repair()["whole"] and operator.verify().intact
    assert all(text in (root / "HANDSHAKE.md").read_text() for text in ("on the clone", "on the original"))


def test_a_connection_that_has_rebuilt_the_caches_still_zeroes_what_it_deletes(root, claude):
    query(root, "DROP TABLE lists")
    claude.claim("The feed is late")
    assert claude._store().value("PRAGMA secure_delete") == 1
