"""The life test on a product that knows a ledger by its path, to show that the test finds that fault."""

import runpy

from handoff_ledger.layout import Layout

by_id = Layout.belongs_to


def by_path(layout, home):
    last = home.last_at(layout.database)
    return last.ledger if last else by_id(layout, home)


Layout.belongs_to = by_path
runpy.run_module("tests.system.life", run_name="__main__", alter_sys=True)
