"""The index and the chronicle, which grow in parts. The newest part has the plain name; the rest are numbered."""

from projections.rules.entry_records import ENTRIES, Entry
from projections.state.records import RecordKind
from projections.state.state import State

PART_SIZE = 250
INDEX = "index"
CHRONICLE = "chronicle"


_LENGTHS = RecordKind[int]("series/")


def append(state: State, series: str, entry_id: str) -> None:
    length = _LENGTHS.get(state, series) or 0
    part = length // PART_SIZE + 1
    _LENGTHS.put(state, series, length + 1)
    state.add(f"series/{series}/{part}", entry_id)
    entry = ENTRIES.of(state, entry_id)
    ENTRIES.put(state, entry_id, entry | {"parts": entry.get("parts", {}) | {series: part}})
    state.touch(series)
    if length and length % PART_SIZE == 0:
        state.touch(f"{series}/{part - 1}")


def last_part(state: State, series: str) -> int:
    return (_LENGTHS.of(state, series) - 1) // PART_SIZE + 1


def showing(state: State, entry: Entry) -> list[str]:
    parts = entry.get("parts", {}).items()
    return [series if part == last_part(state, series) else f"{series}/{part}" for series, part in parts]
