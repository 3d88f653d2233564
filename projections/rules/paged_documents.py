"""A document with a line for each of ever more entries. The newest part has the plain name; the rest are numbered."""

from projections.state.state import Record, State

PART_SIZE = 250
INDEX = "index"
CHRONICLE = "chronicle"


def append(state: State, series: str, entry_id: str) -> None:
    length = (state.get(f"series/{series}") or {"length": 0})["length"]
    part = length // PART_SIZE + 1
    state.put(f"series/{series}", {"length": length + 1})
    state.add(f"series/{series}/{part}", entry_id)
    state.update(entry_id, parts={**state[entry_id].get("parts", {}), series: part})
    state.touch(series)
    if length and length % PART_SIZE == 0:
        state.touch(f"{series}/{part - 1}")


def last_part(state: State, series: str) -> int:
    return int(state[f"series/{series}"]["length"] - 1) // PART_SIZE + 1


def touch(state: State, entry: Record) -> None:
    for series, part in entry.get("parts", {}).items():
        state.touch(series if part == last_part(state, series) else f"{series}/{part}")
