import errno
import sqlite3
from contextlib import closing

import pytest

from cli.mcp.remedies import for_tools
from cli.mcp.tools import TOOLS
from ledger.disk import translate_errors
from ledger.errors import Unavailable


@pytest.mark.parametrize(
    ("remedy", "reworded"),
    [
        ("handoff log --type claim -n 20", 'show(what="log", type="claim")'),
        ('handoff seam --goal "…" --stopped "…" --next "…"', 'seam(goal="…", stopped="…", next="…")'),
        ('handoff confirm 3fa91c02 --evidence "seen"', 'review(action="confirm", id="3fa91c02", text="seen")'),
        ("name the task; see: handoff task list", 'name the task; see: show(what="tasks")'),
        ("handoff task done task-1 --run 'make a'", "in a shell: handoff task done task-1 --run 'make a'"),
        ("--file 'my notes.md:FROM-TO'", 'files=["my notes.md:FROM-TO"]'),
        ('--file "my docs\\a.md:FROM-TO"', 'files=["my docs\\\\a.md:FROM-TO"]'),
        ("--file a.md:FROM-TO", 'files=["a.md:FROM-TO"]'),
        ("handoff repair", "handoff repair"),
        ("ask the operator to run: handoff confirm 3fa91c02", "ask the operator to run: handoff confirm 3fa91c02"),
    ],
)
def test_a_remedy_names_the_tool_where_one_can_do_it(remedy, reworded):
    assert for_tools(remedy) == reworded


def test_a_read_only_ledger_points_the_shell_to_the_tools_that_write(project):
    database = project.layout.database
    with (
        closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection,
        pytest.raises(Unavailable) as by_sqlite,
        translate_errors(database),
    ):
        connection.execute("CREATE TABLE more (x)")
    with pytest.raises(Unavailable) as by_lock, translate_errors(database):
        raise OSError(errno.EROFS, "Read-only file system", str(project.layout.lock))
    for remedy in (by_sqlite.value.remedy, by_lock.value.remedy):
        assert "MCP tool" in remedy and all(name in remedy for name, tool in TOOLS.items() if not tool.read_only)
        assert for_tools(remedy) == "make it writable, then call the tool again"
