"""The project's own facts: its settings, roster and machines, and the record of backups, redactions and repairs."""

from typing import Literal, NotRequired, TypedDict

from ledger.errors import Refused
from ledger.format.events import MACHINE, OPERATOR, Event
from projections.catalog import Rule
from projections.rules import entries, handshake_layout
from projections.state.records import RecordKind
from projections.state.state import State

NOT_ADMITTED = "machines/waiting"
ANYONE = "anyone"
NOT_AGENTS = (OPERATOR, MACHINE, ANYONE)

About = Literal["name", "about", "operator"]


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
    known = AGENTS.get(state, name)
    day = (date or "")[:10]
    if name in NOT_AGENTS or (known and day <= known["last"]):
        return
    AGENTS.put(state, name, known | {"last": day} if known else {"name": name, "last": day})
    state.move_to_end("agents", name)
    if not known:
        handshake_layout.note_new_agent(state)
    handshake_layout.touch_roster(state)


def unadmitted_machine(state: State, event: Event) -> str | None:
    """Return the key of the event's machine, if the operator has not admitted it."""
    if event.seq == 0:
        # Read here and not by a rule, so that a chain whose first event is of a later version is still held back.
        machine = str(event.refs.get("machine"))
        CHAINS.put(state, event.chain, {"machine": machine})
        if event.header["ledger"] is None:
            MACHINES.put(state, machine, {"admitted": True, "since": event.time})
            state.add("machines", machine)
    machine = CHAINS.of(state, event.chain)["machine"]
    known = MACHINES.get(state, machine)
    return None if known and known["admitted"] else machine


def hold_back(state: State, event: Event, machine: str) -> None:
    if MACHINES.get(state, machine) is None:
        MACHINES.put(state, machine, {"admitted": False, "since": event.time})
        state.add("machines", machine)
        handshake_layout.set_counted(state, NOT_ADMITTED, machine, True)
    state.add(f"waiting/{machine}", event.id)
    if event.actor != MACHINE and event.type != "read":
        state.add("waiting", event.id)
        state.touch(handshake_layout.HANDSHAKE)


def release(state: State, machine: str) -> list[str]:
    """Stop holding back a machine's events, and return them."""
    held = state.oldest(f"waiting/{machine}")
    for event_id in held:
        state.remove(f"waiting/{machine}", event_id)
        stop_waiting(state, event_id)
    return held


def stop_waiting(state: State, event_id: str) -> None:
    if state.has("waiting", event_id):
        state.remove("waiting", event_id)
        state.touch(handshake_layout.HANDSHAKE)


def previewed_writes(state: State) -> list[str]:
    """Return the waiting events that a preview applies, less the reads and the machine's own bookkeeping."""
    return [key for key in state.in_effect.oldest("waiting") if key in state.waiting] if state.waiting else []


def note_ignored(state: State, event: Event, why: str) -> None:
    IGNORED.put(state, event.id, {"actor": event.actor, "type": event.type, "why": why})
    state.add("ignored", event.id)
    state.add(f"ignored/by/{event.actor}", event.id)


def note_unreadable(state: State, event: Event) -> None:
    state.add("unreadable", event.id)
    state.touch(handshake_layout.HANDSHAKE)


def about(state: State, name: About) -> tuple[str, str]:
    """Return one of the project's texts, and the event that gave it."""
    if event_id := SETTINGS.of(state).get(name):
        return state.body(event_id).text(), event_id
    return state.body(ledger_id(state)).optional(name), ledger_id(state)


def _check_init(state: State, event: Event) -> None:
    if event.header["ledger"] is not None:
        raise Refused("A ledger has only one first event.")


def _apply_init(state: State, event: Event) -> None:
    SETTINGS.put(state, "", {"init": event.id})
    state.touch(handshake_layout.HANDSHAKE)


def _check_admit(state: State, event: Event) -> None:
    entries.require_operator(event, "admit a machine", "ask the operator to run: handoff key admit")


def _apply_admit(state: State, event: Event) -> None:
    machine = event.refs["machine"]
    known = MACHINES.get(state, machine)
    if known is None:
        state.add("machines", machine)
    MACHINES.put(state, machine, {"admitted": True, "since": known["since"] if known else event.time})
    handshake_layout.set_counted(state, NOT_ADMITTED, machine, False)


def _check_setting(state: State, event: Event) -> None:
    entries.require_operator(event, "change a setting", "ask the operator to run: handoff set")
    if (event.refs["name"] == "stale-days") != ("number" in event.refs):
        raise Refused("stale-days, and no other setting, is a number.", "handoff set stale-days 14")


def _apply_setting(state: State, event: Event) -> None:
    state.touch(handshake_layout.HANDSHAKE)
    if event.refs["name"] == "stale-days":
        entries.STALE_DAYS.put(state, "", event.refs["number"])
        for shelf in state.oldest("shelves"):
            handshake_layout.touch_pages(state, shelf)
    else:
        name: About = event.refs["name"]
        settings = SETTINGS.of(state).copy()
        settings[name] = event.id
        SETTINGS.put(state, "", settings)


def _check_agent(state: State, event: Event) -> None:
    name = event.refs["name"]
    if name in NOT_AGENTS:
        raise Refused(f"{name} is not an agent's name.", "handoff agent NAME --role ROLE")
    if event.actor not in (name, OPERATOR) and "imported" not in event.refs:
        raise Refused(f"Only {name} or the operator can change that line of the roster.", "handoff agent --role ROLE")


def _apply_agent(state: State, event: Event) -> None:
    name, imported = event.refs["name"], "imported" in event.refs
    note_presence(state, name, entries.date_of(event) if imported else None)
    agent = AGENTS.of(state, name)
    if not (imported and "profile" in agent):
        AGENTS.put(state, name, agent | {"profile": event.id})
        handshake_layout.touch_roster(state)


def _check_redaction(state: State, event: Event) -> None:
    entries.require_operator(event, "erase an event's text", "ask the operator to run: handoff redact")


def _apply_redaction(state: State, event: Event) -> None:
    state.add("redactions", event.id)
    # Any document may quote a target. Touching them all also makes every earlier rendering an older one.
    for document in state.oldest("documents"):
        state.touch(document)


def _check_repair(state: State, event: Event) -> None:
    if "tips" in event.refs:
        entries.require_operator(event, "settle a fork", "ask the operator to run: handoff repair")


RULES = {
    "init": Rule(_apply_init, _check_init),
    "chain": Rule(),
    "enrol": Rule(),
    "admit": Rule(_apply_admit, _check_admit),
    "setting": Rule(_apply_setting, _check_setting),
    "agent": Rule(_apply_agent, _check_agent),
    "backup": Rule(),
    "redaction": Rule(_apply_redaction, _check_redaction),
    "repair": Rule(check=_check_repair),
}
