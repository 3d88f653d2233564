"""What the files of one folder say of each other: which rollup covers which handoff, and whether the index agrees."""

from collections import defaultdict
from dataclasses import replace

from handoff_ledger.importers.found import FoundFile, FoundHandoff, FoundIndexRow, FoundRollup
from handoff_ledger.importers.parse.source import quoted
from handoff_ledger.importers.readers.task_files import join_run


def reconcile(files: list[FoundFile]) -> list[FoundFile]:
    """The files of one folder, cross-checked, oldest first, each rollup right after the last handoff it covers."""
    places = {row.label: row.line for file in files for row in file.index}
    files = sorted(join_run(files), key=lambda file: _age(file, places))
    handoffs = [handoff for file in files for handoff in file.handoffs]
    files = [_settle_covers(file, handoffs) if file.rollups else file for file in files]
    rollups = [rollup for file in files for rollup in file.rollups]
    known = {one.label for one in handoffs} | {one.label for one in rollups} | {one.name.lower() for one in rollups}
    # Of two rollups that name a handoff, the older took it in.
    covered_by = {label: rollup.name for rollup in reversed(rollups) for label in rollup.covers}
    rollup_names = {rollup.name.lower(): rollup.name for rollup in rollups}
    rows = {row.label: row for file in files for row in file.index}
    by_label = {handoff.label: handoff for handoff in handoffs}

    checked = []
    for file in files:
        warnings = list(file.warnings)
        for handoff in file.handoffs:
            if handoff.rolled_up_into and handoff.rolled_up_into.lower() not in rollup_names:
                warnings.append(f"It is rolled up into {quoted(handoff.rolled_up_into)}, which was not found with it.")
            if handoff.label and by_label[handoff.label] is not handoff:
                warnings.append(f"A later handoff has the same id, {quoted(handoff.label)}.")
        for rollup in file.rollups:
            missing = [label for label in rollup.covers if label not in known]
            warnings += [f"It covers {quoted(label)}, which was not found with it." for label in missing]
        for row in file.index:
            if row.label not in known:
                warnings.append(f"Line {row.line}: The index lists {quoted(row.label)}, which was not found with it.")
            elif problem := _disagreement(row, by_label.get(row.label), row.label in covered_by):
                warnings.append(f"Line {row.line}: {file.path.name} shows {row.label} as {problem}.")
        completed = tuple(_completed(handoff, rows, covered_by, rollup_names) for handoff in file.handoffs)
        checked.append(replace(file, warnings=tuple(warnings), handoffs=completed))
    return _rollups_after_their_handoffs(checked)


def _age(file: FoundFile, places: dict[str, int]) -> tuple[int, str, int, str]:
    """A key that sorts files oldest first. `places` are the index's lines, which order one minute's handoffs."""
    dates = [handoff.date or "" for handoff in file.handoffs] + [rollup.date or "" for rollup in file.rollups]
    rank = 0 if file.kind in ("handshake", "tasks") else 1 if dates else 2
    listed = max((places.get(handoff.label or "", 0) for handoff in file.handoffs), default=0)
    return rank, max(dates, default=""), listed, file.path.name


def _settle_covers(file: FoundFile, handoffs: list[FoundHandoff]) -> FoundFile:
    """A handoff that points at a rollup is covered by it; a rollup that lists none covers all up to `through`."""
    rollups, warnings = [], list(file.warnings)
    for rollup in file.rollups:
        covers = dict.fromkeys(rollup.covers)
        for handoff in handoffs:
            if handoff.label is None or handoff.label in covers:
                continue
            if (handoff.rolled_up_into or "").lower() == rollup.name.lower():
                covers[handoff.label] = None
                if rollup.covers:
                    warnings.append(f"It does not list {quoted(handoff.label)}, which says it is rolled up into it.")
            elif not rollup.covers and not handoff.rolled_up_into and _is_within(handoff, rollup):
                covers[handoff.label] = None
        if not covers:
            warnings.append("It does not say which handoffs it covers.")
        rollups.append(replace(rollup, covers=tuple(covers)))
    return replace(file, rollups=tuple(rollups), warnings=tuple(warnings))


def _is_within(handoff: FoundHandoff, rollup: FoundRollup) -> bool:
    return bool(handoff.date and rollup.through and handoff.date[: len(rollup.through)] <= rollup.through)


def _disagreement(row: FoundIndexRow, handoff: FoundHandoff | None, is_covered: bool) -> str | None:
    if row.status is None or handoff is None:
        return None
    shown = row.status.upper()
    if is_covered:
        return None if row.status == "rolled_up" else f"{shown} although a rollup covers it. The rollup holds"
    if row.status == "rolled_up":
        return None if handoff.rolled_up_into else f"{shown} although no rollup covers it"
    if handoff.status not in (None, row.status):
        return f"{shown} although its own file says {str(handoff.status).upper()}. The file holds"
    return None


def _completed(
    handoff: FoundHandoff, rows: dict[str, FoundIndexRow], covered_by: dict[str, str], rollup_names: dict[str, str]
) -> FoundHandoff:
    label = handoff.label or ""
    into = rollup_names.get((handoff.rolled_up_into or "").lower()) or covered_by.get(label) or handoff.rolled_up_into
    row = rows.get(label)
    listed = row.status if row and (into or row.status != "rolled_up") else None
    return replace(handoff, rolled_up_into=into, status=handoff.status or listed)


def _rollups_after_their_handoffs(files: list[FoundFile]) -> list[FoundFile]:
    """Put each rollup after what it covers. Its date has no time, so it would sort before that day's handoffs."""
    places = {handoff.label: place for place, file in enumerate(files) for handoff in file.handoffs}
    slots: dict[int, list[FoundFile]] = defaultdict(list)
    for place, file in enumerate(files):
        covered = [places[label] for rollup in file.rollups for label in rollup.covers if label in places]
        slot = max(covered, default=place)
        for rollup in file.rollups:
            places[rollup.label] = places[rollup.name.lower()] = slot
        slots[slot].append(file)
    return [file for slot in sorted(slots) for file in sorted(slots[slot], key=lambda file: bool(file.rollups))]
