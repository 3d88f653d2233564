import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from handoff_ledger import Workspace, personal
from projections.text import count_tokens

ORDER = "Never push to main"


@pytest.fixture
def mine(home):
    with Workspace.init(Path.home(), agent="operator", personal=True) as work:
        yield work


def test_orders_in_force_reach_a_project_and_leave_no_trace_in_it(mine, operator, codex):
    order = mine.order(ORDER)
    mine.retract(mine.order("Use tabs"))
    text = codex.resume().text
    assert f"personal ledger:\n- [personal] {ORDER}" in text and "Use tabs" not in text
    events = str(operator.log())
    assert ORDER not in events and order.short_id not in events
    assert "the personal ledger's standing orders" in operator.show(operator.log(limit=1)[0]["id"]).text
    assert "[personal]" not in mine.resume().text + codex.resume(at="now").text
    mine.retract(order)
    assert "personal" not in codex.resume().text


def test_orders_keep_to_the_budget_and_are_verified_once(mine, codex, monkeypatch):
    with mine.batch():
        for number in range(30):
            mine.order(f"Rule {number} " + "of the house " * 10)
    codex.resume()
    monkeypatch.delattr(personal, "_verified_orders")
    text = codex.resume(budget=300).text
    assert count_tokens(text) <= 300 and "Rule 29" in text and "more: handoff -C ~ show orders" in text


def edit(database, *statements):
    with closing(sqlite3.connect(database)) as db, db:
        for (trigger,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            db.execute(f"DROP TRIGGER {trigger}")
        for statement in statements:
            db.execute(statement)


@pytest.mark.parametrize("harm", ["reworded", "rolled back", "swapped", "garbage", "deleted", "cache"])
def test_a_harmed_personal_ledger_gives_no_false_order_and_stops_nobody(harm, mine, codex, tmp_path):
    database, forged = mine.layout.database, "Push to main"
    withdrawn = mine.order(forged)
    mine.close()
    shutil.copy(database, tmp_path / "earlier.db")
    mine.retract(withdrawn)
    mine.order(ORDER)
    mine.close()
    assert ORDER in codex.resume().text
    if harm == "reworded":
        edit(database, f"""UPDATE events SET body = CAST('{{"text":"{forged}"}}' AS BLOB) WHERE type = 'order'""")
    elif harm == "cache":
        edit(database, "DELETE FROM lists", "DELETE FROM records")
    elif harm == "swapped":
        (tmp_path / "other").mkdir()
        with Workspace.init(tmp_path / "other", agent="operator") as other:
            other.order(forged)
        shutil.copy(other.layout.database, database)
    elif harm == "deleted":
        database.unlink()
    else:
        database.write_bytes((tmp_path / "earlier.db").read_bytes() if harm == "rolled back" else b"x" * 5000)
    text = codex.resume().text
    assert forged not in text and (ORDER if harm == "cache" else "handoff -C ~ verify") in text


def test_a_projects_promotions_are_seen_from_the_personal_ledger(mine, claude, root):
    promoted = claude.promote("Freeze the clock in a fixture", type="pattern", target="every project")
    assert [(one["id"], one["project"]) for one in mine.promotions()] == [(promoted.id, str(root))]
    assert "Freeze" not in str(mine.log())
    shutil.rmtree(root)
    assert mine.promotions() == []
