"""A short command's cost is its imports, so each is held to what it needs."""

import json

import pytest

NO_COMMAND_NEEDS = {"pydantic", "sqlite_utils", "filelock", "tomlkit", "yaml", "mcp", "psycopg", "difflib", "asyncio"}
NO_COMMAND_NEEDS |= {"charset_normalizer"}  # unless it reads stdin or a file
ONLY_FOR_WRITES = {"cryptography", "pydantic_core", "projections.models", "ledger.writing.writer"}
ONLY_FOR_RARER_JOBS = {"socket", "locale", "shlex", "bisect", "heapq", "handoff_ledger.decoding"}
ONLY_FOR_RARER_JOBS |= {"ledger.format.proofs", "ledger.keys.authority", "ledger.store.erasure", "ledger.store.rows"}
EVERY_ACTION = {"handoff_ledger.workspace"}
THE_LEDGER = {"ledger", "projections", "sqlite3", "orjson", "typing", "pathlib", "hashlib"}


@pytest.fixture
def imported(handoff, claude):
    """The modules that a command imports by name, with the packages above them."""
    claude.claim("The cache is per process")

    def run(*arguments, **options):
        lines = handoff(*arguments, env={"PYTHONVERBOSE": "1"}, **options).stderr.splitlines()
        names = [line.split("'")[1] for line in lines if line.startswith("import '")]
        # What a .pth file or the launcher brought is not the command's doing.
        return set(names[names.index("handoff_ledger") :])

    return run


@pytest.fixture
def hook(imported, root):
    def run(event):
        edit = {"tool_name": "Edit", "tool_input": {"file_path": str(root / "cache.py")}}
        payload = {"session_id": "one", "cwd": str(root), "prompt": "Draw the Lisbon tram", **edit}
        return imported("hook", "claude", event, stdin=json.dumps(payload))

    return run


@pytest.mark.parametrize("command", ["show", "log", "log --since 2h --as claude"])
def test_an_everyday_read_imports_only_its_own_actions(imported, command):
    modules = imported(*command.split())
    assert "ledger.store.database" in modules
    assert not modules & (NO_COMMAND_NEEDS | ONLY_FOR_WRITES | EVERY_ACTION)
    assert not modules & {"subprocess", "tomllib", "ledger.format.checkpoints"}


def test_a_plain_read_does_not_look_for_the_home_folder(handoff, claude):
    done = handoff("show", env={"PYTHONVERBOSE": "1", "HANDOFF_HOME": ""})
    assert "import 'ledger.home'" in done.stderr and "import 'platformdirs'" not in done.stderr


@pytest.mark.parametrize("command", ["show --at now", "log --json", "blame", "resume --at now"])
def test_no_read_imports_what_a_write_needs(imported, command):
    modules = imported(*command.split())
    assert "ledger.store.database" in modules
    assert not modules & (NO_COMMAND_NEEDS | ONLY_FOR_WRITES)


@pytest.mark.parametrize("command", ["status", "audit"])
def test_the_attention_list_adds_only_the_validator_of_the_files_that_it_reads(imported, command):
    assert imported(command) & (NO_COMMAND_NEEDS | ONLY_FOR_WRITES) == {"pydantic_core"}


@pytest.mark.parametrize("command", ["claim Tides --as claude", "resume --as codex"])
def test_an_everyday_write_imports_only_its_own_actions(imported, command):
    modules = imported(*command.split())
    assert modules >= ONLY_FOR_WRITES
    assert not modules & (NO_COMMAND_NEEDS | EVERY_ACTION)


@pytest.mark.parametrize("command", ["show", "claim Tides --as claude"])
def test_the_quickest_commands_import_nothing_that_only_rarer_ones_use(imported, command):
    imported(*command.split())  # a folder's first write also checks what disk it is on
    assert not imported(*command.split()) & ONLY_FOR_RARER_JOBS


def test_show_and_resume_do_not_import_each_other(imported):
    assert not imported("show") & {"handoff_ledger.actions.resume", "projections.reports"}
    assert "handoff_ledger.actions.reading" not in imported("resume", "--as", "codex")


def test_printing_imports_no_rules(imported):
    modules = imported("--version")
    assert "cli.output" in modules and "projections.rules" not in modules


@pytest.mark.parametrize("event", ["post-edit", "stop"])
def test_a_hook_that_records_nothing_does_not_import_the_ledger(hook, event):
    hook("start")
    modules = hook(event)
    assert "cli.hooks.session_hooks" in modules
    assert not modules & (NO_COMMAND_NEEDS | ONLY_FOR_WRITES | THE_LEDGER | {"click"} | {"psutil"})


@pytest.mark.parametrize("event", ["prompt", "pre-edit"])
def test_a_hook_with_nothing_to_add_imports_only_the_rankings_first_stage(hook, event):
    modules = hook(event)
    assert "projections.ranking.candidates" in modules
    assert not modules & (NO_COMMAND_NEEDS | ONLY_FOR_WRITES | THE_LEDGER - {"projections", "sqlite3"} | {"psutil"})


@pytest.mark.parametrize("event", ["start", "pre-compact", "end"])
def test_a_hook_that_records_imports_only_its_own_actions(hook, event):
    hook("post-edit")
    modules = hook(event)
    assert "ledger.writing.writer" in modules
    assert not modules & (NO_COMMAND_NEEDS | EVERY_ACTION | {"click"})
