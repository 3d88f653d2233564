"""A copy whose machine awaits admission: which of the waiting events are its own, and what the operator must run."""

from contextlib import suppress

import orjson

from handoff_ledger.layout import Layout
from ledger.disk import replace_file
from ledger.format.events import OPERATOR, Event
from ledger.home import Home
from ledger.keys.keyring import Keyring
from ledger.own_chain import place_mark
from ledger.schemas import NUMBER, OPTIONAL_TEXT, TEXT, Schema, mapping, record
from projections import history
from projections.rules import project
from projections.state.state import State

_KEPT = Schema(record(chains=mapping(TEXT, NUMBER), told=OPTIONAL_TEXT))


class OwnWrites:
    """The waiting events that this database wrote, under this HANDOFF_HOME or earlier ones.

    A local file counts them for each chain. The events cannot tell: containers of one project all have the same path.
    """

    def __init__(self, layout: Layout, state: State, chain: str | None) -> None:
        """`chain` is the one that this copy now writes."""
        self._state = state
        self._file = layout.local / "waiting.json"
        kept = _KEPT.read(self._file) or {}
        self._sizes: dict[str, int] = kept.get("chains", {})
        self._told: str | None = kept.get("told")
        """The machine that has been told what the operator must run."""
        store, chains = state.store, [chain] if chain else []
        if not (layout.local / "remotes").exists() and not layout.config.has_remotes:  # so nothing came by sync
            openers = store.select("WHERE type = 'chain'")
            chains += [one.chain for one in openers if one.refs.get("place") == place_mark(one.chain, store.path)]
        self._sizes |= {key: store.chain_size(key) for key in chains}

    def preview(self) -> State:
        """Return the state as it would be if they were admitted now."""
        state = self._state
        held = (key for machine in state.oldest("machines/waiting") for key in state.oldest(f"waiting/{machine}"))
        own = [event for event in map(state.event, held if self._sizes else ()) if self._includes(event)]
        return history.preview(state, own) if own else state

    def save(self, chain: str, *, tell: bool) -> bool:
        """Note how far this copy has written its chain. Returns whether to `tell` now, which is once for a machine."""
        machine = project.CHAINS.of(self._state, chain)["machine"]
        tell &= self._told != machine
        with suppress(OSError):
            replace_file(self._file, orjson.dumps({"chains": self._sizes, "told": machine if tell else self._told}))
        return tell

    def _includes(self, event: Event) -> bool:
        return event.seq < self._sizes.get(event.chain, 0)


def remedy(layout: Layout, home: Home, preview: State, *chains: str) -> str:
    """Say how the writes that wait in a preview can be admitted, and with them any later ones on `chains`."""
    own = {project.CHAINS.of(preview, chain)["machine"] for chain in {*preview.waiting.values(), *chains}}
    ids = [machine.split("+")[1] for machine in preview.oldest("machines/waiting") if machine in own]
    admit, first = f"handoff key admit {' '.join(ids)} --as operator", preview.store.first_event()
    if Keyring(home.keys_folder(first.id)).path(OPERATOR).exists():
        return f"ask the operator to run here: {admit}"
    anew = "If that key is lost for good, the operator may start a new ledger, which keeps these writes: see "
    anew += '"A lost key" in the security guide.'
    restore = f"restore or mount the HANDOFF_HOME that has it, and run here: {admit}"
    if not layout.config.has_remotes:
        return (
            f"tell the operator that their key is not in {home.folder}, as when a container's home folder was thrown "
            f"away. They can {restore}\nOr they can add a remote, and run that where the key is, after a sync. {anew}"
        )
    shared = f"run handoff sync, then ask the operator to run on their machine: handoff sync, then: {admit}"
    if first.refs.get("place") != place_mark(first.chain, layout.database):
        return shared
    return f"{shared}\nIf the operator's key was in a home folder that is gone, they can {restore}\n{anew}"
