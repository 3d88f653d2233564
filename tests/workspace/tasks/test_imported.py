import pytest

from handoff_ledger.errors import Refused
from tests.workspace.tasks import files


@pytest.fixture
def record(claude):
    """Records an event as an importer does."""
    source = claude.note("Importing").id

    def imported(kind, body=None, *, within=None, date="2025-03-06T09:00:00Z", **refs):
        refs["imported"] = {"source": source, "date": date}
        with claude._writing() as transaction:
            return transaction.record("claude", kind, body or {}, refs, session=within).id

    return imported


def test_an_import_gives_tasks_their_status_and_sessions_their_history(record, codex, root):
    done, stuck, begun = (record("task", {"text": f"Step {n}"}, number=n) for n in (1, 2, 3))
    record("session-start", within="first")
    record("task-done", {"evidence": "5 passed"}, target=done, proof="typed", within="first")
    record("task-fail", {"text": "Sent twice"}, target=stuck, stuck=True)
    record("task-start", target=begun)
    record("session-start", within="second")
    record("session-end", within="second", date="2025-03-06T14:25:00Z", session="claude/second", reason="error")
    files.assert_agree(root)
    assert list(files.statuses(root).values()) == ["done", "stuck", "in_progress"]
    assert files.listed(root)["task-1"]["completed_at"] == "2025-03-06T09:00:00Z"
    history = [(one["session_id"], one["imported_by"], one["ended_at"]) for one in files.state(root)["session_history"]]
    assert history == [("first", "claude", None), ("second", "claude", "2025-03-06T14:25:00Z")]
    assert codex.start_task().task["id"] == "task-3"


def test_an_import_acts_only_on_imported_tasks_that_nobody_has_taken_up(record, codex):
    real, taken = codex.add_task("Real").id, record("task", {"text": "Imported"}, number=2)
    codex.start_task(taken)
    for target in (real, taken):
        with pytest.raises(Refused, match="acts only on tasks imported"):
            record("task-done", {"evidence": "Says the file"}, target=target, proof="typed")


def test_imported_evidence_is_never_captured(record):
    with pytest.raises(Refused, match="Imported evidence is typed"):
        record("task-done", {"evidence": "x"}, target=record("task", {"text": "Imported"}, number=1), proof="run")
