import gc
import io
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from cli.main import _dispatch
from handoff_ledger import Workspace
from ledger.git_refusals import refusal_warnings

TESTS = Path(__file__).resolve().parent
ROOT = TESTS.parent
PACKAGES = ("cli", "handoff_ledger", "ledger", "projections")
HOST_PREFIXES = ("HANDOFF_", "CLAUDE", "CODEX_", "GEMINI_", "CURSOR_", "COPILOT_", "OPENCODE", "XDG_", "GIT_")

# Files and folders that are slow as a whole. A single test takes `@pytest.mark.slow`.
SLOW = [
    # These need a library or a program beyond the package, pytest and git.
    "cli/connect/test_round_trip.py",
    "cli/viewer/test_firefox.py",
    "cli/viewer/test_page.py",
    "cli/viewer/test_stories.py",
    "cli/viewer/test_present.py",
    "ledger/remotes",
    "system/go_verifier",
    "system/speed",
    "system/test_install.py",
    "workspace/evidence/test_secrets.py",
    "workspace/importers/test_freeform.py",
    "workspace/importers/test_reading.py",
    "workspace/sharing",
    # These would take the core tests past two minutes.
    "cli/connect/test_adapted_hooks.py",
    "cli/connect/test_copilot.py",
    "cli/connect/test_hand_edits.py",
    "cli/connect/test_hook_managers.py",
    "cli/connect/test_instructions.py",
    "cli/connect/test_losses.py",
    "cli/connect/test_opencode.py",
    "cli/connect/test_plugin.py",
    "cli/connect/test_released.py",
    "cli/hooks/test_callers.py",
    "cli/hooks/test_capture.py",
    "cli/hooks/test_copilot.py",
    "cli/hooks/test_failed_turns.py",
    "cli/hooks/test_hosts.py",
    "cli/hooks/test_just_in_time.py",
    "cli/hooks/test_opencode.py",
    "cli/hooks/test_plugin.py",
    "cli/hooks/test_reads.py",
    "cli/hooks/test_reminders.py",
    "cli/mcp/test_arguments.py",
    "cli/mcp/test_clients.py",
    "cli/mcp/test_clones.py",
    "cli/mcp/test_plugin.py",
    "cli/mcp/test_reads.py",
    "cli/mcp/test_redaction.py",
    "cli/mcp/test_repair_beside_a_server.py",
    "cli/mcp/test_roots.py",
    "cli/mcp/test_same_ledger.py",
    "cli/mcp/test_worktrees.py",
    "cli/test_bad_input.py",
    "cli/test_oversize.py",
    "cli/test_recorded_id.py",
    "cli/test_setup.py",
    "cli/test_text.py",
    "cli/viewer/test_command.py",
    "ledger/keys/test_authority.py",
    "ledger/repair/test_recovery.py",
    "ledger/store/test_voiding.py",
    "ledger/verify/test_database.py",
    "ledger/verify/test_honest_histories.py",
    "ledger/verify/test_tampering.py",
    "ledger/writing/test_kept_connection.py",
    "ledger/writing/test_writer.py",
    "projections/test_markdown.py",
    "projections/test_overflow.py",
    "projections/test_unknown_events.py",
    "system/faults",
    "system/histories",
    "system/test_docs.py",
    "workspace/actions/test_a_month_of_work.py",
    "workspace/actions/test_catching_up.py",
    "workspace/actions/test_handshake.py",
    "workspace/actions/test_nothing_is_buried.py",
    "workspace/actions/test_races.py",
    "workspace/actions/test_repeats.py",
    "workspace/actions/test_resume.py",
    "workspace/actions/test_resume_relevance.py",
    "workspace/actions/test_rollup_drafts.py",
    "workspace/actions/test_rollups.py",
    "workspace/actions/test_sessions.py",
    "workspace/actions/test_streaming.py",
    "workspace/actions/test_tasks.py",
    "workspace/actions/test_threads.py",
    "workspace/branches",
    "workspace/capture/test_privacy.py",
    "workspace/capture/test_said.py",
    "workspace/files/test_git_writes.py",
    "workspace/files/test_ignored_documents.py",
    "workspace/files/test_typed_in.py",
    "workspace/files/test_wording.py",
    "workspace/importers/test_generated.py",
    "workspace/importers/test_limits.py",
    "workspace/importers/test_protocol_samples.py",
    "workspace/importers/test_samples.py",
    "workspace/keys/test_revocation.py",
    "workspace/keys/test_rotation_and_loss.py",
    "workspace/keys/test_terminal.py",
    "workspace/proofs/test_checkpoints.py",
    "workspace/proofs/test_fuzz.py",
    "workspace/redaction",
    "workspace/tasks",
    "workspace/test_attributes.py",
    "workspace/test_batches_and_backups.py",
    "workspace/test_checkouts.py",
    "workspace/test_git_and_init.py",
    "workspace/test_identity.py",
]


def read_utf8(path, encoding="utf-8", *rest, read=Path.read_text, **options):
    return read(path, encoding, *rest, **options)


def write_utf8(path, text, encoding="utf-8", errors=None, newline="\n", write=Path.write_text):
    return write(path, text, encoding, errors, newline)


if sys.platform == "win32":
    # A test's text is UTF-8 with LF on every system. The commands that tests start keep Windows's own defaults.
    Path.read_text, Path.write_text = read_utf8, write_utf8


def is_slow(path):
    return any(path.is_relative_to(TESTS / name) for name in SLOW)


def pytest_ignore_collect(collection_path, config):
    """The core tests do not even import the slow files, whose libraries may not be installed."""
    if config.getoption("markexpr") == "not slow" and is_slow(collection_path):
        return True
    return None


def pytest_collection_finish():
    """Spare the garbage collector from walking the collected tests again and again."""
    gc.freeze()
    gc.set_threshold(50_000)


def pytest_itemcollected(item):
    if is_slow(item.path):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def users(tmp_path_factory):
    """Holds the home folders, since `mktemp` lists all that it has made at each call."""
    return tmp_path_factory.mktemp("users")


@pytest.fixture(autouse=True)
def home(users, monkeypatch):
    """Every test gets a home folder of its own, and runs inside no agent host. The value is HANDOFF_HOME."""
    user = Path(tempfile.mkdtemp(prefix="user", dir=users))
    for name in [name for name in os.environ if name.startswith(HOST_PREFIXES) or name == "CI"]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(user))
    monkeypatch.setenv("USERPROFILE", str(user))
    monkeypatch.setenv("HANDOFF_HOME", str(user / "handoff-home"))
    return user / "handoff-home"


@pytest.fixture
def samples():
    """Handoff files as people and agents write them. EXPECTED.md says what an import must find in each."""
    return TESTS / "data/samples"


class Clock:
    """Starts at a fixed time and moves a second each time that it is read."""

    def __init__(self):
        self.now = datetime(2026, 3, 2, 9, 0, tzinfo=UTC)

    def __call__(self):
        self.now += timedelta(seconds=1)
        return self.now

    def advance(self, **distance):
        self.now += timedelta(**distance)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def root(tmp_path):
    folder = tmp_path.resolve() / "tidewatch"
    folder.mkdir()
    return folder


@pytest.fixture
def operator(root, home, clock):
    """A new ledger in `root`, on the test's clock."""
    with Workspace.init(root, agent="operator", clock=clock) as work:
        yield work


@pytest.fixture
def agent(operator):
    """`agent("gemini")` or `agent("claude", "session-2")` opens the same ledger as that actor."""
    with ExitStack() as cleanup:
        yield lambda name, session=None: cleanup.enter_context(operator.acting_as(name, session))


@pytest.fixture
def claude(agent):
    return agent("claude")


@pytest.fixture
def codex(agent):
    return agent("codex")


def checked(done, exits):
    done.stdout, done.stderr = (
        io.TextIOWrapper(io.BytesIO(said), "utf-8").read() for said in (done.stdout, done.stderr)
    )
    assert "Traceback" not in done.stderr and "Unexpected failure" not in done.stderr, done.stderr
    assert exits is None or done.returncode == exits, done.stdout + done.stderr
    return done


@pytest.fixture
def handoff(root):
    """Runs the real command in `root`, and checks its status: `handoff("claim", "x", "--as", "claude", exits=0)`."""

    def run(*arguments, exits=0, stdin="", cwd=root, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "handoff_ledger", *map(str, arguments)],
            cwd=cwd,
            input=stdin.encode(),  # as text, Windows would turn each LF into CRLF
            capture_output=True,
            env={**os.environ, **(env or {})},
            timeout=120,
        )
        return checked(done, exits)

    return run


@pytest.fixture
def handoff_here(root, monkeypatch):
    """As `handoff`, but in this process, at a fraction of the cost. It cannot run a hook.

    It is for preparing a test, for reading its outcome, and for further cases of what a real process has shown.
    """

    def run(*arguments, exits=0, stdin="", cwd=root, env=None):
        refusal_warnings()  # or the command would report those that earlier tests met
        with monkeypatch.context() as patch, chdir(cwd), CliRunner().isolation(stdin.encode(), env) as (out, err, _):
            patch.setattr(sys, "argv", ["handoff", *map(str, arguments)])
            status = _dispatch()
            sys.stderr.flush()
            return checked(subprocess.CompletedProcess(sys.argv, status, out.getvalue(), err.getvalue()), exits)

    return run
