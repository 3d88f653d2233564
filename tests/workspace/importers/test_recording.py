import sqlite3
from contextlib import closing

import pytest

from handoff_ledger import Refused, Workspace


@pytest.fixture
def crumbline(samples):
    return samples / "03-handshake/HANDSHAKE.md"


def entry(work, words, kind="claim"):
    (found,) = [event for event in work.log(type=kind) if words in event["summary"]]
    return work.show(found["id"])


def test_an_imported_entry_is_signed_by_the_importer_and_only_attributed_to_its_author(codex, crumbline):
    codex.import_files(crumbline)
    claim = entry(codex, "bake sheet renders")
    assert (claim["actor"], claim["author"], claim["date"], claim["state"]) == (
        "codex",
        "claude",
        "2026-03-03",
        "verified",
    )
    assert "[imported, attributed to claude | 2026-03-03 |" in codex.show().text
    assert "[claude |" not in codex.show().text
    assert {event["actor"] for event in codex.log()} == {"operator", "machine", "codex"}


def test_an_entry_of_unknown_origin_says_so_and_is_given_to_nobody(codex, crumbline):
    codex.import_files(crumbline)
    assert entry(codex, "label printer")["author"] is None
    assert "62 mm rolls. [ORIGIN: ◌ — needs attribution]" in codex.show().text
    assert "unattributed" in {finding["kind"] for finding in codex.audit()}


def test_imported_orders_confirmations_and_resolutions_take_effect_only_if_the_operator_confirms_them(
    operator, codex, crumbline
):
    (file,) = codex.import_files(crumbline)["files"]
    assert (codex.status()["orders"], codex.status()["contradictions"]) == (0, 2)
    assert entry(codex, "first real order")["state"] == "reported"
    with pytest.raises(Refused, match="Only the operator"):
        codex.confirm(file["id"], evidence="It is in the file")
    operator.confirm(file["id"])
    assert (codex.status()["orders"], codex.status()["contradictions"]) == (2, 1)
    assert entry(codex, "first real order")["state"] == "confirmed"


def test_they_take_effect_at_once_if_the_operator_imports_them(operator, crumbline):
    operator.import_files(crumbline)
    assert (operator.status()["orders"], operator.status()["contradictions"], operator.status()["gaps"]) == (2, 1, 1)
    assert entry(operator, "The cutoff is enforced")["state"] == "contradicted"


def test_an_imported_claim_belongs_to_the_agent_that_it_is_attributed_to(claude, codex, crumbline):
    codex.import_files(crumbline)
    claim = entry(codex, "payment provider")["id"]
    with pytest.raises(Refused, match="belongs to claude"):
        codex.retract(claim)
    claude.retract(claim)
    assert claude.show(claim)["state"] == "retracted"


def test_the_original_bytes_are_kept_and_importing_again_adds_nothing(root, codex, crumbline):
    codex.import_files(crumbline)
    before = codex.log()
    codex.import_files(crumbline)
    assert codex.log() == before
    with closing(sqlite3.connect(root / ".handoff/ledger.db")) as db:
        assert db.execute("SELECT data FROM attachments").fetchall() == [(crumbline.read_bytes(),)]


def test_a_folder_of_handoffs_comes_in_with_its_rollup(codex, samples):
    files = codex.import_files(samples / "04-rollup")["files"]
    handoffs = [codex.show(handoff["id"]) for file in files for handoff in file["handoffs"]]
    assert [(seam["label"], seam["author"], seam["index_status"]) for seam in handoffs] == [
        ("3fa9c1d2", "claude", "ROLLED_UP"),
        ("b7e20a55", "codex", "ROLLED_UP"),
        ("c04d9e7f", "claude", "ROLLED_UP"),
        ("e58b1c06", "gemini", "ACTIVE"),
    ]
    assert codex.show("c04d9e7f")["worked_by"] == ["claude", "explorer-1", "fixer-2"]
    assert "through: 2026-02-26 09:05 c04d9e7f" in codex.show("rollup").text
    assert "Fix the overlapping axis labels" in codex.resume().text.split("\n")[1]


def test_an_import_does_not_take_the_place_of_the_ledgers_own_next_step_or_rollup(codex, agent, samples):
    codex.seam(goal="Ship", stopped="Built", next="Run `make deploy`")
    codex.rollup(slug="ours")
    codex.import_files(samples / "04-rollup")
    assert "make deploy" in agent("cursor").resume().text.split("\n")[1]
    assert "ours" in codex.show("rollup")["path"]


def test_a_dry_run_counts_and_records_nothing(codex, crumbline):
    before = codex.log()
    preview = codex.import_files(crumbline, dry_run=True)["files"][0]["entries"]
    assert codex.log() == before
    assert preview == codex.import_files(crumbline)["files"][0]["entries"]


def test_init_takes_in_a_handshake_that_it_finds_and_keeps_its_bytes(root, crumbline):
    (root / "HANDSHAKE.md").write_bytes(crumbline.read_bytes())
    with Workspace.init(root) as work:
        assert work.show().text.startswith("# HANDSHAKE — Crumbline") and "Refunds work" in work.show().text
        assert work.verify().intact
    assert [file.read_bytes() for file in (root / ".handoff/backups/rescued").iterdir()] == [crumbline.read_bytes()]


def test_an_imported_handoffs_id_never_stands_in_for_a_real_events(root, claude, codex):
    claim = claude.claim("The cache is per process")
    text = f"---\nsession: {claim.id[:8]}\ninvoked_by: codex\n---\n"
    text += "# Session Handoff\n\n## Goal\nHide\n\n## Next step\nGo\n"
    (root / f"2026-03-01_10-00_{claim.id[:8]}.md").write_text(text)
    assert codex.import_files(root / f"2026-03-01_10-00_{claim.id[:8]}.md")["files"][0]["handoffs"]
    assert codex.show(claim.id[:8])["type"] == "claim"
