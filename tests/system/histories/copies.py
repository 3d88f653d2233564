"""Several copies of one workspace, and the set union that a sync makes of their events."""

import shutil
from contextlib import closing

from handoff_ledger import Workspace
from ledger.store import graph
from ledger.store.database import Store


def copy_of(work, name, *, home=None, clock=None):
    """With a `home` of its own the copy is another machine, which the operator has not admitted."""
    work.close()
    folder = shutil.copytree(work.root, work.root.with_name(name))
    return Workspace.open(folder, agent="operator", home=home, clock=clock or work.clock)


def pull(work, other):
    work.close()
    with (
        closing(Store.for_reading(other.layout.database)) as theirs,
        closing(Store.for_writing(work.layout.database)) as ours,
    ):
        ours.db.execute("BEGIN IMMEDIATE")
        new = {event.id: event for event in theirs.in_order() if not ours.find(event.id)}
        for event in new.values():
            ours.insert(event, [theirs.attachment(commitment) for commitment in event.attachments])
            ours.db.execute("DELETE FROM checkpoints WHERE tip = ?", (event.prev,))
        rows = theirs.db.execute("SELECT chain, tip, size, note FROM checkpoints")
        ours.db.executemany("INSERT INTO checkpoints VALUES (?, ?, ?, ?)", [row for row in rows if row[1] in new])
        graph.rebuild(ours.db, ours.in_order())
        ours.db.execute("COMMIT")
    assert work.render()["rescued"] == {}
