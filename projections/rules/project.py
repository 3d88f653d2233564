"""The project's own facts: its settings, its roster, its machines, and the files that it took in."""

from typing import NotRequired, TypedDict

from ledger.errors import Refused
from ledger.format.events import MACHINE, OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, handshake_layout
from projections.state.records import RecordKind
from projections.state.state import Record, State

ANYONE = "anyone"
NOT_AGENTS = (OPERATOR, MACHINE, ANYONE)


class Settings(TypedDict):
    init: str  # the ledger's first event
    name: NotRequired[str]  # this and the next two are the event that last set that text
    about: NotRequired[str]
    operator: NotRequired[str]


class Agent(TypedDict):
    name: str
    last: str  # the day of its last activity, or "" if an import gave none
    profile: NotRequired[str]  # the event that describes it


class Chain(TypedDict):
    machine: str  # its machine's key
    credential: NotRequired[str]  # the key that vouches for it, if the operator had issued that


class Machine(TypedDict):
    admitted: bool
    since: str


class Ignored(TypedDict):
    """An event that broke a rule in replay."""

    actor: str
    type: str
    why: str


SETTINGS = RecordKind[Settings]("settings")
AGENTS = RecordKind[Agent]("agent/")
CHAINS = RecordKind[Chain]("chain/")
MACHINES = RecordKind[Machine]("machine/")
IGNORED = RecordKind[Ignored]("ignored/")


def ledger_id(state: State) -> str:
    return SETTINGS.of(state)["init"]


def note_presence(state: State, name: str, date: str | None) -> None:
    """Put an agent on the roster. Its last activity is a day, so that most events leave the handshake alone."""
    known = state.get(f"agent/{name}")
    day = (date or "")[:10]
    if name in NOT_AGENTS or (known and day <= known["last"]):
        return
    state.update(f"agent/{name}", name=name, last=day)
    state.move_to_end("agents", name)
    if not known:
        handshake_layout.note_new_agent(state)
    handshake_layout.touch_roster(state)


def unadmitted_machine(state: State, event: Event) -> str | None:
    """The key of the event's machine, if the operator has not admitted it."""
    if event.seq == 0:
        # Read here and not by a rule, so that a chain whose first event is of a later version is still held back.
        machine = str(event.refs.get("machine"))
        state.put(f"chain/{event.chain}", {"machine": machine})
        if event.header["ledger"] is None:
            state.put(f"machine/{machine}", {"admitted": True, "since": event.time})
            state.add("machines", machine)
    machine = state[f"chain/{event.chain}"]["machine"]
    known = state.get(f"machine/{machine}")
    return None if known and known.get("admitted") else machine


def hold_back(state: State, event: Event, machine: str) -> None:
    if state.get(f"machine/{machine}") is None:
        state.put(f"machine/{machine}", {"admitted": False, "since": event.time})
        state.add("machines", machine)
        state.add("machines/waiting", machine)
    state.add(f"waiting/{machine}", event.id)
    if event.actor != MACHINE and event.type != "read":
        state.add("waiting", event.id)
        state.touch(handshake_layout.HANDSHAKE)


def release(state: State, machine: str) -> list[str]:
    held = state.oldest(f"waiting/{machine}")
    for event_id in held:
        state.remove(f"waiting/{machine}", event_id)
        if state.has("waiting", event_id):
            state.remove("waiting", event_id)
            state.touch(handshake_layout.HANDSHAKE)
    return held


def note_unreadable(state: State, event: Event) -> None:
    state.add("unreadable", event.id)
    state.touch(handshake_layout.HANDSHAKE)


def about(state: State, name: str) -> tuple[str, str]:
    """The project's `name`, `about` or `operator` text, and the event that gave it."""
    settings = state["settings"]
    event_id = settings.get(name)
    return (
        (state.body(event_id).text(), event_id)
        if event_id
        else (state.body(settings["init"]).optional(name), settings["init"])
    )


def _check_init(state: State, event: Event) -> None:
    if event.header["ledger"] is not None:
        raise Refused("A ledger has only one first event.")


def _apply_init(state: State, event: Event) -> None:
    state.put("settings", {"init": event.id})
    state.touch(handshake_layout.HANDSHAKE)


def _check_admit(state: State, event: Event) -> None:
    entries.require_operator(event, "admit a machine", "ask the operator to run: handoff key admit")


def _apply_admit(state: State, event: Event) -> None:
    machine = event.refs["machine"]
    if state.get(f"machine/{machine}") is None:
        state.add("machines", machine)
        state.put(f"machine/{machine}", {"since": event.time})
    state.update(f"machine/{machine}", admitted=True)
    state.remove("machines/waiting", machine)


def _check_setting(state: State, event: Event) -> None:
    entries.require_operator(event, "change a setting", "ask the operator to run: handoff set")
    if (event.refs["name"] == "stale-days") != ("number" in event.refs):
        raise Refused("stale-days, and no other setting, is a number.", "handoff set stale-days 14")


def _apply_setting(state: State, event: Event) -> None:
    state.update("settings", **{event.refs["name"]: event.refs.get("number", event.id)})
    state.touch(handshake_layout.HANDSHAKE)
    if event.refs["name"] == "stale-days":
        for shelf in state.oldest("shelves"):
            handshake_layout.touch_pages(state, shelf)


def _check_agent(state: State, event: Event) -> None:
    name = event.refs["name"]
    if name in NOT_AGENTS:
        raise Refused(f"{name} is not an agent's name.", "handoff agent NAME --role ROLE")
    if event.actor not in (name, OPERATOR) and "imported" not in event.refs:
        raise Refused(f"Only {name} or the operator can change that line of the roster.", "handoff agent --role ROLE")


def _apply_agent(state: State, event: Event) -> None:
    name, imported = event.refs["name"], "imported" in event.refs
    note_presence(state, name, entries.date_of(event) if imported else None)
    if not (imported and state[f"agent/{name}"].get("profile")):
        state.update(f"agent/{name}", profile=event.id)
        handshake_layout.touch_roster(state)


def _apply_backup(state: State, event: Event) -> None:
    state.add("backups" if event.refs["reason"] == "copy" else "rescues", event.id)


def can_retire(state: State, entry: Record) -> bool:
    """An import may put aside only what was imported, and never what someone has since taken up or disputed."""
    has_own_ack = entry.get("ack") and "imported" not in state.event(entry["ack"]).refs
    is_taken_up = has_own_ack or entry.get("disputes") or entry.get("check") or entry.get("held")
    return "importer" in entry and entry["status"] == entries.LIVE and not is_taken_up


def can_revive(state: State, entry: Record) -> bool:
    is_history = entry.get("retired", entries.is_history(state.event(entry["id"])))
    return "importer" in entry and entry["status"] == entries.LIVE and bool(is_history)


def _check_import(state: State, event: Event) -> None:
    for entry_id in (*event.refs.get("retires", ()), *event.refs.get("revives", ())):
        if "importer" not in entries.find(state, entry_id, "seam", "decision"):
            raise Refused(f"{entry_id[:8]} was not imported, so an import cannot change it.")


def _set_live(state: State, entry: Record, is_live: bool) -> None:
    from projections.rules import decisions, seams  # they import this module

    state.update(entry["id"], retired=not is_live)
    if entry["kind"] == "seam":
        seams.set_live(state, entry, is_live)
    else:
        handshake_layout.place(state, entry["id"], "decisions" if is_live else None)
        (state.move_to_end if is_live else state.remove)(decisions.UNROLLED_DECISIONS, entry["id"])
    (state.move_to_end if is_live else state.remove)(entries.NEWS, entry["id"])


def _apply_import(state: State, event: Event) -> None:
    state.put(
        event.id,
        {
            "id": event.id,
            "kind": "import",
            "author": event.actor,
            "date": event.time,
            "status": entries.LIVE,
            "level": "reported",
        },
    )
    state.add("imports", event.id)
    for entry_id in event.refs.get("retires", ()):
        if can_retire(state, state[entry_id]):
            _set_live(state, state[entry_id], False)
    for entry_id in event.refs.get("revives", ()):
        if can_revive(state, state[entry_id]):
            _set_live(state, state[entry_id], True)


RULES = {
    "init": Rule(_apply_init, _check_init),
    "chain": Rule(),
    "enrol": Rule(),
    "admit": Rule(_apply_admit, _check_admit),
    "setting": Rule(_apply_setting, _check_setting),
    "agent": Rule(_apply_agent, _check_agent),
    "backup": Rule(_apply_backup),
    "import": Rule(_apply_import, _check_import),
}
