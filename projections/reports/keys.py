"""Lists every key that the ledger names: in force, waiting or revoked."""

from typing import Any

from projections.rules import keys
from projections.rules.project import CHAINS, MACHINES
from projections.state.state import State


def short(key: str) -> str:
    return "+".join(key.split("+")[:2])


def key_list(state: State) -> dict[str, Any]:
    def in_force(listed: list[str]) -> list[str]:
        return [key for key in listed if "+" in key and not keys.is_revoked(state, key)]

    machines = {key: {**_named(key), **MACHINES.of(state, key)} for key in in_force(state.oldest("machines"))}
    return {
        "operator": in_force(keys.operators(state)),
        "machines": [machine for machine in machines.values() if machine["admitted"]],
        "waiting": [machine for machine in machines.values() if not machine["admitted"]],
        "agents": _agents(state, set(machines)),
        "credentials": [_credential(state, key) for key in in_force(state.oldest("credentials"))],
        "revoked": [_revoked(state, key) for key in state.oldest("revoked")],
    }


def _named(key: str) -> dict[str, str]:
    name, key_id, _ = key.split("+", 2)
    return {"name": name, "id": key_id, "key": key}


def _agents(state: State, machines: set[str]) -> list[dict[str, Any]]:
    """List the agents' keys, except on chains opened with a credential, of which there may be thousands."""
    found: dict[str, dict[str, Any]] = {}
    newest: dict[tuple[str, str], str] = {}
    for event in state.store.select("WHERE type = 'enrol' ORDER BY clock, id"):
        chain, key = CHAINS.get(state, event.chain), event.refs.get("key")
        if chain is None or chain["machine"] not in machines or "credential" in chain:
            continue
        if event.header["v"] == 1 and isinstance(key, str) and state.holds(event):
            agent = {**_named(key), "machine": _named(chain["machine"])["id"], "since": event.time}
            found.setdefault(key, agent)
            newest[agent["machine"], agent["name"]] = key
    current = set(newest.values())
    return [
        {**agent, "replaced": key not in current} for key, agent in found.items() if not keys.is_revoked(state, key)
    ]


def _credential(state: State, key: str) -> dict[str, Any]:
    issued = keys.CREDENTIALS.of(state, key)
    label = state.body(issued["id"]).optional("text") or None
    return {**_named(key), "since": state.event(issued["id"]).time, "chains": issued["chains"], "label": label}


def _revoked(state: State, key: str) -> dict[str, Any]:
    revocation = state.event(keys.REVOKED.of(state, key))
    return {**_named(key), "event": revocation.id, "time": revocation.time}
