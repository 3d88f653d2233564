"""The steps of `setup`. Each looks at what is there, says what it does, and in a dry run stops at that."""

import os
import re
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from hashlib import sha256
from pathlib import Path

import orjson

from handoff_ledger import admission
from handoff_ledger.capture.importing import TranscriptImport
from handoff_ledger.checkouts import FOLDER, checkout_top
from handoff_ledger.config import Config
from handoff_ledger.files.publisher import rescue_path
from handoff_ledger.git import ask
from handoff_ledger.git_note import GitNote
from handoff_ledger.identity import dispute
from handoff_ledger.ignoring import keep_ignored
from handoff_ledger.importers.intake import Intake
from handoff_ledger.importers.parse.text import generator_in
from handoff_ledger.layout import DOCUMENT_SUFFIXES, Layout
from handoff_ledger.maintenance.init import start_ledger
from handoff_ledger.results import Json, Progress
from handoff_ledger.setup.index import Index
from handoff_ledger.setup.undo import CONFIG, SETTINGS_FILES, Receipt
from handoff_ledger.sharing import remotes
from handoff_ledger.sharing.exchange import first_pull, sync
from handoff_ledger.sharing.joining import report_losses, restore_unsent
from handoff_ledger.workspace import Workspace
from ledger.disk import MAX_DOCUMENT_BYTES, locked, read_or_skip, remove_file, replace_file, translate_errors
from ledger.errors import Broken, NotFound, Refused, Unavailable
from ledger.format.events import MACHINE, OPERATOR
from ledger.home import Home
from ledger.store.database import Store
from projections import history
from projections.rules.project import CHAINS

_PATIENCE = 600
_OWN_LEDGER = "For a ledger of your own, which git does not see: handoff setup --private"


def open_project(start: Path, agent: str | None, session: str | None) -> Workspace:
    """Open the nearest ledger within the repository, or else the place for one at its top. It may not exist yet."""
    with translate_errors(start):
        start, home, user = start.resolve(), Home(), Path.home().resolve()
        if not start.is_dir():
            raise NotFound(f"{start} is not a folder.", "name one that exists")
        if start == user:
            message = "This is your home folder, where the hosts' settings would apply to every project."
            raise Refused(message, "run it in a project's folder  (or, for a personal ledger: handoff init --home)")
        top = Path(found) if (found := checkout_top(start)) else None
        if not top and all((start / name).exists() for name in ("HEAD", "objects", "refs")):
            raise Refused("This is a bare repository, which has no files to set up.", "run it in one of its worktrees")
        if top and start.is_relative_to(user) and user.is_relative_to(top):
            top = None  # a repository of dotfiles is not the project
        try:
            layout = Layout.find(start, home)
            is_ours = layout.root.is_relative_to(top) if top else not user.is_relative_to(layout.root)
        except NotFound:
            is_ours = False
        return Workspace(layout if is_ours else Layout.at(top or start), home, start, agent, session)


@contextmanager
def taking_turns(work: Workspace) -> Iterator[None]:
    """Wait for any other `setup` of this project. The lock is outside it, so that a refusal leaves no trace there."""
    work.layout.require_keys_outside(work.home)
    lock = work.home.folder / "locks" / sha256(os.fsencode(work.layout.main)).hexdigest()[:32]
    with ExitStack() as held:
        with translate_errors(lock):
            lock.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(locked(lock, _PATIENCE))
        yield


class Setup:
    """One run of `setup`. The constructor refuses whatever can be foreseen to fail, before anything has changed."""

    def __init__(
        self, work: Workspace, *, private: bool, share: bool, dry_run: bool, capture: str | None = None
    ) -> None:
        self.work, self.layout, self.dry_run = work, work.layout, dry_run
        if capture == "shared" and work.agent != OPERATOR:
            message = "Only the operator can have this machine share its prompts, messages and commands."
            raise Refused(
                message, "ask the operator to run in a terminal: handoff setup --capture shared --as operator"
            )
        self._asked_capture = capture
        self.capture = "off"
        """After `choose_capture`: "private", "shared" or "off"."""
        self.index = Index(work.root)
        self.receipt = Receipt.read(self.layout)
        was_private = not self.layout.database.exists() and GitNote(work.root).is_private  # before a `git clean`
        self.private = private or self.layout.is_private or was_private
        self.goes_private = private and not self.layout.is_private
        self.layout.require_keys_outside(work.home)
        self.index.tracked([CONFIG])  # so that git's refusal of this repository comes first
        self.how = self._way_to_ledger()
        """How the ledger is got: "started", "joined", "restored", or "found" if it is here."""
        self.earlier = self.layout.vacated_by(work.home) if self.how == "started" else None
        self.is_new_here = self.how == "found" and not self.layout.earlier_copy(work.home)
        """Whether HANDOFF_HOME does not know this database, as after a container was rebuilt."""
        if share and self.private:
            remedy = f"to sync it with a place of your own: {remotes.ADD_ONE}"
            raise Refused("This project is private, and a private ledger is not shared.", remedy)
        self.readers = work.share(dry_run=True) if share else None
        if self.goes_private:
            self._require_hideable()
        self._is_stated = not self.private and Config(work.root / CONFIG).documents == "ignored"
        is_set_up = self.how != "started" and self.layout.ignores_documents
        self.is_older_branch = is_set_up and self.index.exists and not self.private and not self._is_stated
        """Whether the clone is set up, but this branch lacks that commit. It is left as it is."""
        self.changed: list[str] = []
        """The files to commit that this run changed."""
        self.lost: list[str] = []
        """What could not be brought back, if the ledger was restored or joined."""
        self.also_staged: list[str] = []
        """After `commit`: the user's own staged files that the commit would hold too."""

    def get_ledger(self, progress: Progress | None) -> list[Json]:
        """Start, join or restore the ledger, and import what it lacks. Returns a report on each imported file."""
        work, layout = self.work, self.layout
        with translate_errors(layout.database), closing(Intake(layout)) as intake:
            if not self.dry_run and self.how == "joined":
                self._join(progress)
            elif not self.dry_run and self.how == "restored":
                self.lost = work.repair(progress=progress)["lost"]
            if self.how == "started":
                intake.read_project(None, progress)
                self._note_start()
                self._choose_mode(None)
            elif layout.database.exists():
                with self._store() as store:
                    intake.read_project(ledger := store.ledger_id(), progress)
                    has_new = intake.keep_only_new(history.current(store))
                self._choose_mode(ledger)
                if not has_new:
                    return []
            else:  # a dry run, which has not fetched the events and so cannot tell what they lack
                self._choose_mode(None)
                return []
            if self.dry_run:
                return list(intake.record(None, MACHINE)["files"])
            if self.how == "started":
                return start_ledger(work, already_read=intake)
            with work._writing() as transaction:
                # The operator's key may be on another machine, or behind a passphrase.
                actor = MACHINE if work.agent in (None, OPERATOR) else work._actor
                return list(intake.record(transaction, actor)["files"])

    def choose_capture(self) -> bool:
        """Turn capture on, unless it was turned off. Returns whether that, or what is shared, is a change."""
        layout, asked = self.layout, self._asked_capture
        is_fresh = self.dry_run and self.how == "started"
        stated = None if is_fresh and self.goes_private else layout.config.value("capture", "sessions")
        by_default = not self.is_older_branch if stated is None else bool(stated)
        is_on = asked != "off" if asked else by_default
        flag = None if is_fresh else self.work.home.sharing_flag(layout.ledger_id or "")
        was_shared = bool(flag and flag.exists())
        is_shared = asked == "shared" if asked else was_shared
        self.capture = "off" if not is_on else "shared" if is_shared else "private"
        is_changed = is_on != stated and bool(asked or is_on)
        if is_changed:
            self._note_settings([("capture", "sessions")])
        if not self.dry_run:
            with translate_errors(layout.database), locked(layout.lock):
                if is_changed:
                    layout.change_setting("capture", "sessions", is_on)
                if flag and is_shared:
                    replace_file(flag, b"", durable=True)
                elif flag:
                    remove_file(flag)
        return is_changed or is_shared != was_shared

    def import_sessions(self, progress: Progress | None) -> list[Json]:
        """Import what the hosts have kept of this project. Returns a report on each file with news or a fault."""
        if self.capture == "off":
            return []
        sessions = TranscriptImport(self.work, dry_run=self.dry_run, only_new=True)
        sessions.add_sessions()
        return [file for file in sessions.run(progress) if file["entries"] or file["kind"] == "refused"]

    def untrack_documents(self) -> list[str]:
        """Take the generated files out of the index. A hand-kept one in their place has been imported by now."""
        if self.private or self.is_older_branch:
            return []
        layout, folders = self.layout, self.layout.document_folders
        tracked = self.index.tracked(["HANDSHAKE.md", *folders])
        near = [path for path in tracked if path == "HANDSHAKE.md" or Path(path).parent.as_posix() in folders]
        staged = self.index.contents([path for path in near if path.endswith(DOCUMENT_SUFFIXES)])
        paths = [path for path, data in staged.items() if path == "HANDSHAKE.md" or generator_in(data)]
        self.receipt.untracked = sorted({*self.receipt.untracked, *paths})
        self._save()
        if paths and not self.dry_run:
            with translate_errors(layout.backups):
                for path in set(paths) & set(self.index.staged()):
                    if not generator_in(data := staged[path]):  # these bytes may be nowhere but in the index
                        replace_file(rescue_path(layout, path, sha256(data).hexdigest()), data, durable=True)
            keep_ignored(
                layout, also=[path for path in paths if path != "HANDSHAKE.md" and not path.startswith(FOLDER)]
            )
            self.index.untrack(paths)
        return paths

    def share(self) -> bool:
        """Make the settings for sharing. Returns whether any was missing."""
        config, names = self.layout.config, dict(remotes.configured(self.layout))
        lacking = {("sync", key) for key in ("hooks", "documents_branch", "fallback") if not config.value("sync", key)}
        lacking |= set() if remotes.ORIGIN in names.values() else {("remotes", remotes.free_name(names))}
        if lacking:
            self._note_settings(lacking)
            if not self.dry_run:
                self.work.share()
        return bool(lacking)

    def will_change(self, paths: Collection[str], hosts: Collection[str] = ()) -> None:
        """Note files that are about to change, and hosts that are about to be connected."""
        self.receipt.hosts = list(dict.fromkeys([*self.receipt.hosts, *hosts]))
        if not self.private:
            self.changed += paths
            self.receipt.changed |= self.index.in_head(paths)
        self._save()

    def commit(self, untracked: Collection[str]) -> list[list[str]]:
        """The arguments of the git commands that commit what this run, or an earlier one, left uncommitted."""
        index, noted = self.index, self.receipt.changed
        if self.private or not index.exists:
            return []
        waiting = [path for path, blob in index.in_head(noted).items() if blob == noted[path]]
        unstaged, staged = index.unstaged(waiting) if waiting else [], index.staged()
        foreseen = set(self.changed) - set(index.ignored(self.changed)) if self.dry_run else set()
        paths = sorted(path for path in waiting if path in {*unstaged, *staged, *foreseen})
        if self.readers and (folder := self.layout.config.fallback) and index.unstaged([folder]):
            paths.append(folder)  # origin refused the events, so they travel in this commit
        committed = index.in_head(gone := [*untracked, *(path for path in self.receipt.untracked if path in staged)])
        removes = any(committed[path] for path in gone)
        others = [path for path in staged if path not in gone and not any(map(Path(path).is_relative_to, paths))]
        # Given paths, git commits them alone. But it takes them from the disk, so it cannot commit a removal.
        self.also_staged = others if removes else []
        commit = ["commit", "-m", "Set up Handoff Ledger", *(paths if others and not removes else [])]
        return [*([["add", *paths]] if paths else []), commit] if paths or removes else []

    def admission(self) -> str | None:
        """If this machine awaits admission, how to get it."""
        if self.dry_run or not (place := self.layout.earlier_copy(self.work.home)):
            return None
        with self.work._reading() as view:
            chain = CHAINS.get(view.state, place.chain)
            if chain and chain["machine"] in view.state.oldest("machines/waiting"):
                return admission.remedy(self.layout, self.work.home, view.state, place.chain)
        return None

    def _way_to_ledger(self) -> str:
        layout, home = self.layout, self.work.home
        place, ledger = layout.earlier_copy(home), layout.ledger_id
        if layout.database.exists():
            try:
                with translate_errors(layout.database), self._store() as store:
                    found = dispute(layout, home, store, store.ledger_id())
            except Broken:
                if place or ledger:
                    raise
                return "started"  # a start that was cut off leaves a database with no event
            if found:
                raise found.error()
            return "found"
        if place and (self.private or not layout.config.has_remotes):
            return "restored"
        if self.goes_private:
            return "started"
        if not ledger:
            self._require_no_other_ledger()
            return "started"
        if layout.config.has_remotes or remotes.fallback_to_read(layout):
            return "joined"
        if home.spare(ledger).chains():
            return "restored"
        raise self._out_of_reach("They are not in git, and it has no remote.")

    def _require_no_other_ledger(self) -> None:
        """Refuse where the project has a ledger that the settings on disk fail to name."""
        if self.private:
            return
        restore = f"git restore --source=HEAD {CONFIG}"
        if self.layout.config.is_faulty("ledger"):
            raise Refused(f"The ledger's id in {self.layout.config_file} is not valid.", f"correct it, or: {restore}")
        for commit, remedy in (("HEAD", restore), ("origin/HEAD", "git merge origin/HEAD")):
            if re.search(r"^ledger\s*=", ask(self.work.root, "cat-file", "blob", f"{commit}:./{CONFIG}"), re.MULTILINE):
                message = f"This project has a ledger: {CONFIG} names it in {commit}, but not in the files here."
                raise Refused(message, f"{remedy}  (then run this again)\n{_OWN_LEDGER}")

    def _store(self) -> closing[Store]:
        return closing((Store.without_trace if self.dry_run else Store.for_reading)(self.layout.database))

    def _out_of_reach(self, why: str) -> NotFound:
        return NotFound(
            f"This project has ledger {(self.layout.ledger_id or '')[:8]}, but its events cannot be had here. {why}",
            "ask its operator to run `handoff setup --share` where the events are, and to push the commit that it "
            f"names. Then pull, and run this again.\n{_OWN_LEDGER}",
        )

    def _join(self, progress: Progress | None) -> None:
        chosen, traces = remotes.configured(self.layout), restore_unsent(self.work, progress)
        try:
            first_pull(self.work, chosen, progress)
        except (NotFound, Unavailable) as error:
            if self.work.home.spare(self.layout.ledger_id or "").chains():
                self.how = "restored"
                self.lost = self.work.repair(progress=progress)["lost"]
            elif isinstance(error, NotFound):
                raise self._out_of_reach(error.message) from None
            else:
                raise self._out_of_reach(f"{error.message}\nFirst: {error.remedy}") from None
        # The other remotes may hold more.
        sync(self.work, chosen, resend=False, send_only=False, use_fallback=False, progress=progress, receive_only=True)
        self.lost += report_losses(self.work, traces)

    def _require_hideable(self) -> None:
        if self.how != "started" and self.index.tracked([CONFIG]):
            message = f"This clone's ledger cannot be made private, since git tracks {CONFIG}."
            raise Refused(message, "handoff setup  (or, for a ledger of your own, use --private in a fresh clone)")
        if self.how != "started" and self.layout.ignores_documents:
            message = "This project was set up for git to see."
            raise Refused(message, "handoff setup --undo, and then: handoff setup --private")
        for tree in self.layout.worktrees():
            index = Index(tree.root)
            for path in index.kept_visible(["HANDSHAKE.md", f"{FOLDER}/"]):
                if not index.tracked([path]):
                    message = f"This project cannot be private: a ! rule in .gitignore keeps {path} visible to git."
                    raise Refused(message, "remove that rule, or leave out --private")

    def _note_start(self) -> None:
        self.receipt.started = True
        for file in self.layout.document_files():
            path = file.relative_to(self.work.root).as_posix()
            self.receipt.replaced.setdefault(path, sha256(read_or_skip(file, MAX_DOCUMENT_BYTES)).hexdigest())

    def _choose_mode(self, ledger: str | None) -> None:
        layout = self.layout
        self.receipt.made_private |= self.goes_private
        lacks_setting = not (self.private or self._is_stated or self.is_older_branch)
        if lacks_setting:
            self._note_settings([("git", "documents")])
        self._save()
        if self.dry_run:
            return
        layout.lock.parent.mkdir(parents=True, exist_ok=True)
        with locked(layout.lock):
            if self.goes_private:
                layout.make_private(afresh=self.how == "started")
            elif lacks_setting:
                layout.change_setting("git", "documents", "ignored")
            if ledger:  # a start that was cut off may not have named it
                layout.write_config(ledger)
            if not keep_ignored(layout) and self.private:
                message = "git's info/exclude cannot be written, so the ledger cannot be hidden."
                raise Unavailable(message, "run this again outside the sandbox, or make that file writable")

    def _note_settings(self, keys: Collection[tuple[str, str]]) -> None:
        for table, key in keys:
            earlier = orjson.dumps(self.layout.config.value(table, key)).decode()
            self.receipt.settings.setdefault(f"{table}.{key}", earlier)
        self.will_change([CONFIG, *(path for path in SETTINGS_FILES[1:] if not self.index.tracked([path]))])

    def _save(self) -> None:
        if not self.dry_run:
            with translate_errors(self.layout.local):
                self.receipt.save(self.layout)
