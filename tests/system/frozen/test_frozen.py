"""Every release must open, verify and replay the ledgers that earlier ones wrote. freeze.py makes them."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from handoff_ledger import Workspace
from projections import catalog
from projections.documents import catalog as documents
from tests.system.frozen.freeze import LEDGERS, answers
from tests.system.histories.driver import generated_files

FROZEN = sorted(LEDGERS.iterdir())


def expected(frozen):
    return json.loads((frozen / "expected.json").read_text(encoding="utf-8"))


@pytest.fixture(params=FROZEN, ids=lambda frozen: frozen.name)
def frozen(request):
    return request.param


@pytest.fixture
def thawed(frozen, root, tmp_path):
    (root / ".handoff").mkdir()
    for name in ("ledger.db", "config.toml"):
        shutil.copy(frozen / name, root / ".handoff")
    with Workspace.open(root, agent="newcomer") as work:
        work.replay(tmp_path / "replayed")
        shutil.copytree(tmp_path / "replayed", root, dirs_exist_ok=True)
        yield work


def test_every_type_of_event_is_in_a_frozen_ledger():
    held = {event["type"] for frozen in FROZEN for event in expected(frozen)["answers"]["log"]}
    assert catalog.TYPES.keys() - held == set(), "Play it in freeze.py, and freeze another ledger."


def test_it_holds_no_private_key(frozen):
    assert not [file for file in frozen.rglob("*") if file.is_file() and b"PRIVATE" in file.read_bytes()]


def test_it_verifies_and_means_what_it_meant(frozen, thawed):
    assert answers(thawed) == expected(frozen)["answers"]
    verdict = thawed.verify()  # replays from the first event, and holds the stored caches against that
    assert (verdict.status, verdict.problems) == ("unanchored", []), verdict.text


def test_it_replays_to_its_documents(frozen, thawed):
    with thawed._reading() as view:
        renderer = expected(frozen)["renderer"]
        names = (documents.names if frozen == FROZEN[0] else documents.with_files)(view.state)
        rendered = [documents.render(view.state, name, renderer) for name in names]
    replayed = {thawed.layout.relative(one.folder, one.filename): one.data for one in rendered}
    advice = "The same events now give other bytes: raise RENDERER, and guard the change with `revised`."
    assert replayed == generated_files(frozen / "documents"), advice


def test_its_own_documents_verify_and_are_replaced_without_a_rescue(frozen, thawed):
    shutil.copytree(frozen / "documents", thawed.root, dirs_exist_ok=True)
    verdict = thawed.verify()
    assert (verdict.problems, verdict.unchecked) == ([], [])
    rendered = thawed.render()
    assert not rendered["rescued"]
    assert "HANDSHAKE.md" in rendered["written"] or frozen != FROZEN[0]
    assert ".handoff/handoffs/INDEX.md" not in rendered["written"]
    assert not [path for path, data in generated_files(thawed.root).items() if b" \n" in data]


def test_an_edit_of_its_own_documents_is_told_exactly(frozen, thawed):
    text = (frozen / "documents/HANDSHAKE.md").read_text()
    (thawed.root / "HANDSHAKE.md").write_text(f"Mine\n{text}")
    (problem,) = thawed.verify().problems
    assert (problem.kind, problem.added, problem.removed) == ("edited", ["Mine"], [])


def test_it_takes_a_new_event(thawed):
    thawed.claim("Said by a later release")
    verdict = thawed.verify()
    assert (verdict.status, verdict.unanchored) == ("intact", 0), verdict.text


@pytest.mark.parametrize("frozen", FROZEN[:1], ids=["first"])
def test_the_first_write_gives_back_the_room_that_its_larger_caches_took(thawed):
    database = thawed.layout.database
    with closing(sqlite3.connect(database)) as db, db:  # as if the ledger were long
        db.execute("UPDATE replay SET documents = zeroblob(5000000) WHERE position = 1")
    thawed.claim("Said by a later release")
    thawed.close()
    assert database.stat().st_size < 2_000_000
    assert thawed.verify().status == "intact"
