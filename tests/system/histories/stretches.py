from ledger.store import voiding
from projections import checking, history
from projections.documents import catalog


def check_every_stretch(store):
    """`verify` hides a failure of its short cut by going the long way, so this asks the short cut itself."""
    now, void, rendered = history.stored(store), voiding.voided(store), {}
    checking.check_frame(store.db, now.position)
    for positions in checking.stretches(now.position, 1):
        for state, names in checking.check_stretch(store, positions, now.position, void):
            rendered |= {name: catalog.render(state, name).data for name in names}
    assert rendered == {name: catalog.render(now, name).data for name in catalog.names(now)}
