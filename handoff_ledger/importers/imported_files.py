"""An imported file's versions, and which of them stood at a moment. A commit's date counts, else the import's."""

from collections import defaultdict
from pathlib import Path

from handoff_ledger.evidence.secrets import mask_path
from handoff_ledger.importers.parse.text import plain_text, real
from handoff_ledger.layout import Layout
from handoff_ledger.results import Json, Shown
from ledger.errors import NotFound
from projections.state.state import State
from projections.text import minute


class ShownFile(Shown):
    """An imported file. `content` is its bytes, exactly but for the kinds of credential in `masked`."""

    def __init__(self, content: bytes, text: str, data: Json) -> None:
        super().__init__(text, data)
        self.content = content


def stored_path(layout: Layout, path: Path) -> str:
    """The path to record: from the project's top, or for a file outside it, from its own folder."""
    path = real(path)
    shown = path.relative_to(layout.root) if path.is_relative_to(layout.root) else Path(path.parent.name, path.name)
    return mask_path(shown.as_posix())


def versions_by_path(state: State) -> dict[str, list[Json]]:
    """List each imported file's versions, oldest first, with those from before a rename."""
    found: dict[str, list[Json]] = defaultdict(list)
    for event_id in state.oldest("imports"):
        event, body = state.event(event_id), state.body(event_id)
        if not event.attachments and "deleted" not in body.fields:
            continue
        version: Json = {name: body.optional(name) or None for name in ("path", "sha256", "commit", "commit_author")}
        version.update(id=event_id, time=event.time, date=body.optional("commit_date") or event.time)
        version.update(deleted=not event.attachments, masked=body.texts("masked"))
        if version["path"]:
            own = found[version["path"]]
            own += [earlier for earlier in found.get(body.optional("renamed_from"), ()) if earlier not in own]
            own.append(version)
    return dict(found)


def at_time(versions: list[Json], time: str) -> Json:
    # A rebase leaves commits out of the order of their dates, and the last one stands whatever its date.
    if all(version["date"] < time for version in versions):
        return versions[-1]
    if stood := [version for version in versions if version["date"] <= time]:
        return max(reversed(stood), key=lambda version: version["date"])
    first = min(versions, key=lambda version: version["date"])
    remedy = "give a later --at" + ("" if first["commit"] else ", or first run: handoff import --git-history")
    raise NotFound(f"The earliest version of {versions[-1]['path']} is of {minute(first['date'])}.", remedy)


def at_commit(versions: list[Json], prefix: str) -> Json | None:
    matching = [version for version in versions if (version["commit"] or "").startswith(prefix)]
    if len({version["commit"] for version in matching}) > 1:
        raise NotFound(f"More than one commit starts with {prefix}.", "give more of the hash")
    return matching[-1] if matching else None


def before_commit(versions: list[Json], root: Path, commit: str) -> Json | None:
    """The version at a commit that did not itself change the file, which only the repository can tell."""
    from handoff_ledger import git

    by_commit = {version["commit"]: version for version in versions}
    names = {version["path"] for version in versions}
    touched = git.ask(root, "rev-list", f"{commit}^{{commit}}", "--", *names).split()
    return next((by_commit[one] for one in touched if one in by_commit), None)


def show_version(state: State, versions: list[Json], version: Json) -> ShownFile:
    if version["deleted"]:
        message = f"{version['path']} was not there then: commit {(version['commit'] or '')[:8]} had deleted it."
        raise NotFound(message, "give an earlier --at, or none for its last version")
    content = state.store.attachment(state.event(version["id"]).attachments[0]).data
    if content is None:
        raise NotFound(f"That version of {version['path']} was erased.", f"handoff show {version['id'][:8]}")
    text = plain_text(content, version["path"])[0]
    return ShownFile(content, text, {**version, "text": text, "versions": versions})
