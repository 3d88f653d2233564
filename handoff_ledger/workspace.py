"""`Workspace`: the public API. Each subject's methods are in a module of its own under `actions`."""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Self

from handoff_ledger.actions.claims import ClaimActions
from handoff_ledger.actions.imports import ImportActions
from handoff_ledger.actions.keys import KeyActions
from handoff_ledger.actions.project import ProjectActions
from handoff_ledger.actions.redaction import RedactionActions
from handoff_ledger.actions.resume import ResumeActions
from handoff_ledger.actions.rollups import RollupActions
from handoff_ledger.actions.seams import SeamActions
from handoff_ledger.actions.search import SearchActions
from handoff_ledger.actions.sessions import SessionActions
from handoff_ledger.actions.sync import SyncActions
from handoff_ledger.actions.tasks import TaskActions
from handoff_ledger.actions.threads import ThreadActions
from handoff_ledger.actions.trust import TrustActions
from handoff_ledger.actions.viewer import ViewerActions
from handoff_ledger.core import StrPath
from handoff_ledger.layout import Layout
from ledger.disk import translate_errors
from ledger.home import Home


class Workspace(
    ClaimActions,
    ImportActions,
    KeyActions,
    ProjectActions,
    RedactionActions,
    ResumeActions,
    RollupActions,
    SeamActions,
    SearchActions,
    SessionActions,
    SyncActions,
    TaskActions,
    ThreadActions,
    TrustActions,
    ViewerActions,
):
    """A project's ledger and its generated files, as seen by one actor. A write is durable when it returns."""

    taken_in: list[dict[str, object]]
    """After `init`: what `import_files` said of each file that was already there."""
    earlier: str | None
    """After `init`: a remark on another ledger that once stood at the same path."""

    @classmethod
    def init(
        cls,
        path: StrPath = ".",
        *,
        agent: str | None = None,
        session: str | None = None,
        about: str | None = None,
        name: str | None = None,
        new: bool = False,
        personal: bool = False,
        operator_key: StrPath | None = None,
        ask_passphrase: Callable[[Path], str] | None = None,
        home: StrPath | None = None,
        clock: Callable[[], datetime] | None = None,
    ) -> Self:
        """Start a ledger in `path`, taking in a HANDSHAKE.md that is there, and open it.

        `new` starts one even where an earlier ledger could be recovered. `personal` keeps backups in `.backups`.
        `operator_key` is an OpenSSH Ed25519 private key to use as the operator's; `ask_passphrase` opens it.
        """
        from handoff_ledger.attributes import install_attributes
        from handoff_ledger.maintenance.init import start_ledger

        with translate_errors(Path(path)):
            folder, keys = Path(path).resolve(), Home(None if home is None else Path(home))
            work = cls(Layout.at(folder), keys, folder, agent, session, clock)
        keys.unlocker.ask = ask_passphrase
        key = None if operator_key is None else Path(operator_key).expanduser().absolute()
        work.earlier = None if new else work.layout.vacated_by(keys)
        work.taken_in = start_ledger(work, about=about, name=name, new=new, personal=personal, operator_key=key)
        install_attributes(work.layout)
        return work
