"""Every key that the ledger names, and how it stands."""

from typing import Any

from projections.rules import keys
from projections.state.state import State


def short(key: str) -> str:
    return "+".join(key.split("+")[:2])


def key_list(state: State) -> dict[str, Any]:
    def in_force(listed: list[str]) -> list[str]:
        return [key for key in listed if "+" in key and not keys.is_revoked(state, key)]

    machines = [{**_named(key), **state[f"machine/{key}"]} for key in in_force(state.oldest("machines"))]
    return {
        "operator": in_force(keys.operators(state)),
        "machines": [machine for machine in machines if machine["admitted"]],
        "waiting": [machine for machine in machines if not machine["admitted"]],
        "agents": _agents(state, {machine["key"] for machine in machines}),
        "credentials": [_credential(state, key) for key in in_force(state.oldest("credentials"))],
        "revoked": [_revoked(state, key) for key in state.oldest("revoked")],
    }


def _named(key: str) -> dict[str, str]:
    name, key_id, _ = key.split("+", 2)
    return {"name": name, "id": key_id, "key": key}


def _agents(state: State, machines: set[str]) -> list[dict[str, Any]]:
    """Those of chains opened with a credential are left out: there may be thousands, and they end with it."""
    found: dict[str, dict[str, Any]] = {}
    newest: dict[tuple[str, str], str] = {}
    for event in state.store.select("WHERE type = 'enrol' ORDER BY clock, id"):
        chain, key = state.get(f"chain/{event.chain}") or {}, event.refs.get("key")
        is_listed = chain.get("machine") in machines and "credential" not in chain and event.header["v"] == 1
        if is_listed and isinstance(key, str) and state.holds(event):
            agent = {**_named(key), "machine": _named(chain["machine"])["id"], "since": event.time}
            found.setdefault(key, agent)
            newest[agent["machine"], agent["name"]] = key
    current = set(newest.values())
    return [
        {**agent, "replaced": key not in current} for key, agent in found.items() if not keys.is_revoked(state, key)
    ]


def _credential(state: State, key: str) -> dict[str, Any]:
    issued = state[f"credential/{key}"]
    label = state.body(issued["id"]).optional("text") or None
    return {**_named(key), "since": state.event(issued["id"]).time, "chains": issued["chains"], "label": label}


def _revoked(state: State, key: str) -> dict[str, Any]:
    revocation = state.event(state[f"revoked/{key}"]["id"])
    return {**_named(key), "event": revocation.id, "time": revocation.time}
