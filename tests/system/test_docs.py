import io
import re
import shlex
import subprocess
import sys

import click
import pytest

from cli.app import handoff
from docs import generate
from tests.conftest import PACKAGES, ROOT
from tests.system import transcripts

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in [ROOT / "README.md", ROOT / "SECURITY.md", *sorted(ROOT.glob("docs/**/*.md"))]
}
COMMANDS = dict(generate.commands_under(handoff, handoff.list_commands(click.Context(handoff)), "handoff"))


@pytest.mark.parametrize("name", [name for name, page in PAGES.items() if transcripts.blocks(page, "console")])
def test_a_transcript_shows_what_the_command_prints(name, tmp_path):
    found = transcripts.differences(PAGES[name], tmp_path)
    assert not found, f"{name} shows something else than this:\n\n" + "\n\n".join(found)


@pytest.mark.parametrize(
    ("transcript", "is_true"),
    [
        ("$ echo 0123abcd 2030-01-02 03:04\n3fa91c02 2026-03-04 16:40\n$ test 3fa91c02 = 0123abcd", True),
        ("$ seq 4\n1\n...\n4", True),
        ("$ export A=b; cd ..\n$ echo $A \\\n  $PWD\nb /home/you", True),
        ("$ exit 4  # exits 4", True),
        ("$ exit 4", False),
        ("$ echo yes\nno", False),
        ("$ seq 2\n1", False),
        ("$ echo 0123abcd\n3fa91c02\n$ echo 4567abcd\n3fa91c02", False),
    ],
)
def test_only_ids_times_and_marked_gaps_may_differ_from_a_transcript(transcript, is_true, tmp_path):
    assert (transcripts.differences(f"```console\n{transcript}\n```\n", tmp_path) == []) == is_true


@pytest.mark.parametrize(("between", "is_fresh"), [(transcripts.NEW_PROJECT, True), ("\n", False)])
def test_a_new_project_has_none_of_the_earlier_files_or_variables(between, is_fresh, tmp_path):
    first = "```console\n$ touch old ~/old; export OLD=1\n```\n"
    second = "```console\n$ ls . ~ | grep old; echo ${OLD-none}\nnone\n```\n"
    assert (transcripts.differences(first + between + second, tmp_path) == []) == is_fresh


@pytest.mark.parametrize("name", generate.PAGES)
def test_a_generated_page_is_up_to_date(name):
    is_current = PAGES[f"docs/reference/{name}"] == generate.generated(name)
    assert is_current, f"docs/reference/{name} is out of date. Run: python docs/generate.py"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_command_has_an_example_that_it_would_accept(name, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"piped text")))
    command = COMMANDS[name]
    lines = (command.epilog or "").replace("\\\n", "").splitlines()
    examples = [line.removeprefix(name) for line in lines if f"{line} ".startswith(f"{name} ")]
    assert examples, f"Give `{name}` an example, then run: python docs/generate.py"
    for arguments in examples:
        command.make_context(name, shlex.split(arguments.partition(" > ")[0]))


def test_the_python_example_prints_what_its_page_says(root):
    page = PAGES["docs/reference/python.md"]
    program = "\n".join(transcripts.blocks(page, "python"))
    done = subprocess.run([sys.executable, "-c", program], cwd=root, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert [done.stdout] == transcripts.blocks(page, "text")


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if name != "README.md" and f"]({name})" not in PAGES["README.md"]] == []


@pytest.mark.parametrize("name", PAGES)
def test_a_link_leads_to_a_file_and_a_heading_that_exist(name):
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", PAGES[name], flags=re.MULTILINE | re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = (ROOT / name).parent / path if path else ROOT / name
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


def test_a_path_that_the_architecture_page_names_exists():
    named = set(re.findall(r"`([\w./]+/[\w.]+)`", PAGES["docs/architecture.md"]))
    assert "ledger/store/database.py" in named
    assert [path for path in named if not (ROOT / path.replace("SUBJECT", "claims")).exists()] == []


def test_a_page_that_the_source_names_exists():
    sources = [path for package in PACKAGES for path in (ROOT / package).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text(encoding="utf-8"))}
    assert named
    assert named - PAGES.keys() == set()
