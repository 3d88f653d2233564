import sqlite3
from contextlib import closing

import pytest

from ledger.store.rows import COLUMNS
from projections import catalog
from tests.system.histories.driver import History, all_actions, generated_files, seeds

STEPS = 80


@pytest.mark.parametrize("seed", seeds(2))
def test_replay_gives_what_the_files_held_and_a_rebuild_gives_the_same_bytes(operator, clock, root, tmp_path, seed):
    held = {}
    with closing(History(operator, clock, seed)) as history:
        for step in range(STEPS):
            history.step()
            held[operator.log(limit=1)[0]["id"]] = generated_files(root)
            if step % 5 == 4:
                verdict = operator.verify(quick=True)
                assert (verdict.status, verdict.remarks[:-1]) == ("intact", []), verdict.as_json()
    final = generated_files(root)
    assert any(path.endswith("-2.md") for path in final), "the history never reached a second page"

    # A replay renders every document afresh, so this also catches a rule that forgot to touch one.
    for event_id, files in held.items():
        operator.replay(tmp_path / event_id, at=event_id)
        assert generated_files(tmp_path / event_id) == files, operator.log(limit=1, at=event_id)

    for path in final:
        (root / path).unlink()
    with closing(sqlite3.connect(operator.layout.database, isolation_level=None)) as db:
        for (table,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
            if table not in COLUMNS:
                db.execute(f'DROP TABLE "{table}"')
    events = len(operator.log())
    operator.repair()
    assert generated_files(root) == final
    assert len(operator.log()) == events
    assert operator.verify().status == "intact"


def test_the_driver_reaches_every_action_and_every_type_of_event_of_its_subjects(operator, clock):
    subjects = {action.__module__.rpartition(".")[2] for action in all_actions()} | {"reads"}
    # test_chains.py has the events of a second machine. Redaction and repair have tests of their own.
    elsewhere = {"chain", "admit", "redaction", "repair"}
    due = {kind for kind, subject in catalog.TYPES.items() if subject in subjects} - elsewhere
    with closing(History(operator, clock, 0)) as history:
        for _ in range(40):
            for action in all_actions():
                history.play(action)
            never = [one.__name__ for one in all_actions() if not history.outcomes[one.__name__, "done"]]
            unreached = due - {event["type"] for event in operator.log()}
            if not never and not unreached:
                break
    assert (never, unreached) == ([], set())


def test_a_page_follows_what_becomes_of_the_claim_that_its_entry_rests_on(operator, claude, codex, agent):
    for name in ("a", "b", "c"):
        agent(name).note("here")
    basis = claude.claim("The gauge is metric")
    middle = claude.claim("Heights are metres", based_on=basis)
    codex.claim("No conversion is needed", based_on=[basis, middle])
    dispute = claude.contradict(basis, "It reports feet")
    for change in (
        lambda: claude.contradict(middle, "They are feet"),
        lambda: operator.resolve(dispute, uphold="contradiction"),
    ):
        change()
        page = ".handoff/sections/append-codex-1.md"
        assert generated_files(operator.root)[page].decode() == operator.show(page).text
