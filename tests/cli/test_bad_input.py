"""Each gets one message with its remedy and no traceback, and changes nothing."""

import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest

CLAIM = ("claim", "A fact", "--as", "claude")
BAD = {
    "empty text": (("claim", "", "--as", "claude"), "empty"),
    "blank text from a new agent": (("note", " \n", "--as", "gemini"), "empty"),
    "empty stdin": (("claim", "-", "--as", "claude"), "empty"),
    "text that is not UTF-8": (("claim", "caf\udce9", "--as", "claude"), "UTF-8"),
    "unknown id": (("retract", "ffffffffffff", "--as", "claude"), "No event"),
    "empty id": (("retract", "", "--as", "claude"), "No event"),
    "bad date": (("show", "--at", "2026-13-45"), "not a date"),
    "date before the ledger": (("show", "--at", "1999-01-01"), "starts at"),
    "no actor": (("claim", "A fact"), "who is writing"),
    "bad name": (("claim", "A fact", "--as", "two words"), "cannot be a name"),
    "unknown type": (("log", "--type", "rumour"), "no event type"),
    "no such folder": (("-C", "nowhere", "status"), "not a folder"),
    "backup over a file": (("backup", "HANDSHAKE.md"), "overwrites nothing"),
    "replay into a full folder": (("replay", "--out", "."), "overwrites nothing"),
    "init in a file": (("-C", "HANDSHAKE.md", "init"), "not a folder"),
    "init with bad text": (("-C", "inner", "init", "--about", "caf\udce9"), "UTF-8"),
    "second init": (("init",), "already has a ledger"),
}


@pytest.fixture
def everything(root, home, claude):
    """The bytes of every file in the project and in HANDOFF_HOME, less SQLite's own scratch files."""
    claude.claim("Already here")
    claude.close()

    def read():
        files = (file for folder in (root, home) for file in folder.rglob("*") if file.is_file())
        return {file: data for file in files if (data := file.read_bytes()) and not file.name.endswith("-shm")}

    return read


def assert_refused(done, cause):
    assert (done.returncode, done.stdout) == (1, "")
    message, remedy = done.stderr.splitlines()
    assert cause in message and remedy.startswith("Next: ")


@pytest.mark.parametrize(("arguments", "cause"), BAD.values(), ids=BAD)
def test_bad_input_is_refused(handoff_here, everything, arguments, cause):
    before = everything()
    assert_refused(handoff_here(*arguments, exits=1), cause)
    assert everything() == before


def test_an_ambiguous_id_lists_its_choices(handoff_here, claude, everything):
    with claude.batch():
        ids = [claude.claim(f"Fact {number}").id for number in range(17)]
    claude.close()
    before = everything()
    ((digit, _),) = Counter(event[0] for event in ids).most_common(1)
    assert_refused(handoff_here("retract", digit, "--as", "claude", exits=1), f"ambiguous: {digit}")
    assert everything() == before


@pytest.mark.parametrize("arguments", [CLAIM, ("verify",), ("repair",)], ids=lambda arguments: arguments[0])
def test_with_no_ledger_the_remedy_is_init(handoff, root, arguments):
    done = handoff(*arguments, exits=1)
    assert_refused(done, "no ledger")
    assert "handoff setup" in done.stderr and not list(root.iterdir())


@pytest.mark.parametrize("arguments", [CLAIM, ("show",), ("init",)], ids=lambda arguments: arguments[0])
def test_a_file_that_is_no_database_is_left_as_it_is(handoff, root, everything, arguments):
    (root / ".handoff/ledger.db").write_text("Not a database.\n" * 100)
    before = everything()
    assert_refused(handoff(*arguments, exits=1), "not a SQLite database")
    assert everything() == before


@pytest.fixture
def read_only():
    """Makes a folder read-only, and runs the command there without root's power to ignore that."""
    prefix = []
    if sys.platform == "win32":
        pytest.skip("needs POSIX permissions")
    if os.geteuid() == 0:
        prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", "--inh-caps=-all"]
        if not shutil.which("setpriv") or subprocess.run([*prefix, "true"], check=False).returncode:
            pytest.skip("root ignores permissions, and setpriv cannot take that away here")

    def run(folder, *arguments):
        modes = {path: path.stat().st_mode for path in (folder, *folder.rglob("*"))}
        for path, mode in modes.items():
            path.chmod(mode & ~0o222)
        try:
            command = [*prefix, sys.executable, "-m", "handoff_ledger", *arguments]
            return subprocess.run(command, cwd=folder, capture_output=True, text=True, stdin=subprocess.DEVNULL)
        finally:
            for path, mode in modes.items():
                path.chmod(mode)

    return run


@pytest.mark.parametrize("arguments", [CLAIM, ("repair",), ("backup",)], ids=lambda arguments: arguments[0])
def test_a_read_only_folder_refuses_writes(root, everything, read_only, arguments):
    before = everything()
    assert_refused(read_only(root, *arguments), "read-only")
    assert everything() == before


def test_init_in_a_read_only_folder_leaves_nothing(root, home, read_only):
    assert_refused(read_only(root, "init"), "read-only")
    assert not list(root.iterdir()) and not home.exists()


def test_a_read_only_copy_verifies_and_shows(root, everything, read_only):
    copy = shutil.copytree(root, root.with_name("copy"))
    assert read_only(copy, "verify").stdout.startswith("Intact")
    assert read_only(copy, "show").stdout == (root / "HANDSHAKE.md").read_text()
    (copy / "HANDSHAKE.md").write_text("Overwritten\n")
    assert read_only(copy, "verify").returncode == 4
