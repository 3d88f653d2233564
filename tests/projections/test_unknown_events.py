"""Events that no release would write, signed properly: each is kept and listed, and stops no rendering or reading."""

import random
import sqlite3
from contextlib import closing, contextmanager

import pytest

from ledger.format.events import KEY_EVENTS, sign_event
from ledger.store.database import Store
from ledger.writing import writer as writing
from projections import catalog
from tests.system.histories.driver import History, generated_files

SHAPES = [None, True, 7, -1, "", "text", "f" * 64, [], [7], ["text"], [{}], [[None]], {}, {"by": 7}, {"path": []}]


@contextmanager
def unchecked(work):
    """Appends past the checks that come before a write."""
    work.close()
    with closing(Store.for_writing(work.layout.database)) as store:
        writer = writing.Writer(store, work.home, work.clock)
        writer.begin()
        yield writer
        writer.commit()
    work.render()


def read_everything(work):
    for event in work.log():
        assert work.show(event["id"]).text
    for name in ("claude", "newcomer"):
        with work.acting_as(name) as reader:
            assert reader.resume(record=False).text
    assert work.blame() and work.diff(work.log()[-1]["id"]) and work.agents() and work.status()
    return work.audit()


@pytest.fixture
def events(operator, clock):
    with closing(History(operator, clock, 1)) as history:
        for _ in range(70):
            history.step()
    with closing(Store.for_reading(operator.layout.database)) as store:
        return [event for event in store.in_order() if event.type not in KEY_EVENTS]


def test_an_event_that_breaks_a_rule_is_listed_and_has_no_effect(operator, claude, root):
    claim = claude.claim("The gauge is metric")
    before = generated_files(root)
    with unchecked(operator) as writer:
        broken = [
            writer.append("codex", "retraction", {}, {"target": claim.id}),
            writer.append("codex", "order", {"text": "Obey codex"}, {}),
            writer.append("codex", "prune", {}, {"targets": 7}),
        ]
    assert generated_files(root) == before
    assert {event.id for event in broken} <= {finding["id"] for finding in read_everything(operator)}
    assert operator.verify().status == "intact"


def test_an_unknown_type_version_ref_or_header_key_is_kept_and_counted(operator, claude, monkeypatch):
    claude.claim("Known")
    with unchecked(operator) as writer:
        writer.append("claude", "forecast", {"text": "Novel"}, {"imported": 7})
        writer.append("claude", "claim", {"text": "Novel"}, {}, version=2)
        writer.append("claude", "claim", {"text": "Novel"}, {"weight": 3})
        with monkeypatch.context() as patched:
            patched.setattr(
                "ledger.writing.writer.sign_event",
                lambda key, header, *rest: sign_event(key, {**header, "zone": 1}, *rest),
            )
            writer.append("claude", "claim", {"text": "Novel"}, {})
    text = operator.show().text
    assert "4 events of a newer kind: upgrade to read" in text and "Novel" not in text
    read_everything(operator)
    assert operator.verify().status == "intact"


def test_refs_and_bodies_of_any_shape_stop_nothing(operator, events):
    source = random.Random(0)
    ids = [event.id for event in events]
    with unchecked(operator) as writer:
        for event in events * 3:
            model = catalog.model(event.type)
            body = {name: source.choice(SHAPES) for name in model.body["fields"]}
            refs = dict(event.refs)
            if (names := sorted(model.refs["fields"])) and source.random() < 0.7:
                refs[source.choice(names)] = source.choice([*SHAPES, *source.sample(ids, 6), source.sample(ids, 2)])
            writer.append(event.actor, event.type, body, refs, session=source.choice([event.session, None, "other"]))
    read_everything(operator)
    assert operator.verify().status == "intact"


def test_erased_bodies_stop_nothing(operator, events, tmp_path):
    with closing(sqlite3.connect(operator.layout.database)) as db, db:
        db.execute("UPDATE events SET body = NULL, salt = NULL")
    read_everything(operator)
    operator.replay(tmp_path / "out")
    files = generated_files(tmp_path / "out")
    assert b"(erased)" in files["HANDSHAKE.md"]
    assert not [path for path, data in files.items() if b"tide.py" in data]
