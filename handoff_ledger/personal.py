"""The personal ledger's standing orders, as any project's `resume` shows them.

They are taken from a full verification and a replay, so no cache table is trusted. Which orders that found is kept in
HANDOFF_HOME, beside the anchors, until the database or an anchor changes.
"""

import os
import sqlite3
from contextlib import closing, suppress
from hashlib import sha256
from pathlib import Path

import orjson

from handoff_ledger.checkouts import WorkspacePaths
from handoff_ledger.layout import Layout
from ledger.disk import replace_file, translate_errors
from ledger.errors import Broken, HandoffError
from ledger.home import Home
from ledger.schemas import TEXT, TEXTS, Schema, record
from ledger.store.database import Store
from projections.bodies import Body
from projections.reports.resume_parts import Item, Part
from projections.text import clip

_CHECKED = Schema(record(stamp=TEXT, orders=TEXTS))
_TITLE = "Standing orders for every project, from the operator's personal ledger"
_UNSOUND = "  Not shown: that ledger could not be verified. Tell the operator to run: handoff -C ~ verify"


def orders_part(project: Layout, home: Home) -> list[Part]:
    """Return the part of `resume`, if there is a personal ledger. Its items have no ids, so no read can name them."""
    folder = os.path.realpath(os.path.expanduser("~"))
    paths = WorkspacePaths(folder, folder)
    if not paths.exists() or paths.database == str(project.database):
        return []
    try:
        with translate_errors(Path(paths.database)):
            texts = _orders(Layout.at(Path(folder)), home, paths.ledger_stamp())
    except (HandoffError, UnicodeError):
        texts = None

    def show(key: str, words: int) -> Item:
        return Item(_UNSOUND if texts is None else f"- [personal] {clip(texts[int(key)], words * 3)}")

    keys = [*map(str, range(1 if texts is None else len(texts)))]
    return [Part("personal-orders", _TITLE, keys, show, fetch="handoff -C ~ show orders", urgent=True)]


def _orders(layout: Layout, home: Home, files_stamp: str) -> list[str]:
    layout.require_database(home)
    with closing(Store.for_reading(layout.database)) as store:
        ledger = store.ledger_id()
        spare, file = home.spare(ledger), home.folder / "ledgers" / ledger / "orders.json"
        anchors = b"".join(spare.checkpoint(chain) or b"" for chain in spare.chains())
        stamp = f"{files_stamp} {store.newest_id()} {sha256(anchors).hexdigest()}"
        checked = _CHECKED.read(file)
        if not checked or checked["stamp"] != stamp:
            checked = {"stamp": stamp, "orders": _verified_orders(layout, home, ledger)}
            with suppress(OSError):  # a sandbox may close the folder
                replace_file(file, orjson.dumps(checked))
        # The store checks each event against its id, and its text against the event.
        bodies = (Body.of(event) for event in map(store.find, checked["orders"]) if event and event.type == "order")
        return [body.text() for body in bodies if not body.erased]


def _verified_orders(layout: Layout, home: Home, ledger: str) -> list[str]:
    from handoff_ledger.identity import dispute
    from ledger.verify.database import inspect, read_anchors
    from projections.replay import rebuild

    anchors = read_anchors(layout.database, home, ledger)
    with closing(Store.for_reading(layout.database)) as store, closing(sqlite3.connect("")) as caches:
        found = inspect(layout.database, home, store=store, anchors=anchors)
        # Anyone can make a ledger that is sound in itself. Only an anchor shows that it is this operator's.
        if found.problems or not found.has_anchor or dispute(layout, home, store, ledger):
            raise Broken("The personal ledger could not be verified.")
        return rebuild(store, caches).newest("shelf/orders")
