import os
import re
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handoff_ledger.importers.parse.text import MAX_BYTES, plain_text
from handoff_ledger.importers.readers.dispatch import read_bytes
from ledger.errors import Refused
from tests.workspace.importers.reading import read_paths

HANDSHAKE = "## § ACTIVE MANIFOLD\n- café – open [ann | 2026-03-04]\n"


def headings(replacement):
    return lambda text: re.sub(r"(?m)^#+ (.*)$", replacement, text).encode()


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-be"),
    "stars": lambda text: re.sub(r"(?m)^- ", "* ", text).encode(),
    "dots": lambda text: re.sub(r"(?m)^- ", "• ", text).encode(),
    "numbers": lambda text: re.sub(r"(?m)^- ", "1) ", text).encode(),
    "lower case": lambda text: text.lower().encode(),
    "upper case": lambda text: text.upper().encode(),
    "double spaced": lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
    "no blank lines": lambda text: re.sub(r"\n+", "\n", text).encode(),
    "trailing spaces": lambda text: text.replace("\n", "  \n").encode(),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0").encode(),
    "colour codes": lambda text: re.sub(r"(?m)^.+$", "\x1b[32m\\g<0>\x1b[0m", text).encode(),
    "padded with zeros": lambda text: text.encode() + bytes(2000),
    "remarks in headings": lambda text: re.sub(r"(?m)^## (§|What|Next).*", r"\g<0> for now", text).encode(),
    "title on top": lambda text: ("# Our notes\n\n" + text).encode(),
    "bold headings": headings(r"**\1**"),
    "underlined headings": headings(r"\1\n-----"),
    "deeper headings": headings(r"### \1"),
    "no section sign": lambda text: text.replace("§ ", "").replace("—", "-").encode(),
    "dotted dates": lambda text: re.sub(r"(2026)-(\d\d)-(\d\d)(?!_)", r"\3.\2.\1", text).encode(),
    "in a fence": lambda text: f"```markdown\n{text}\n```\n".encode(),
}


def substance(value):
    """What was found, less the layout and the letter case that the variants change on purpose."""
    if isinstance(value, dict):
        return {key: substance(part) for key, part in value.items() if key not in ("line", "path", "original", "other")}
    if isinstance(value, tuple):
        return [substance(part) for part in value]
    if isinstance(value, str):
        text = re.sub(r"(\d\d)\.(\d\d)\.(2026)", r"\3-\2-\1", value.lower())
        return re.findall(r"\w+", re.sub(r"(?m)^1\) |^line \d+", "", text))
    return value


@pytest.mark.parametrize("sample", ["03-handshake", "04-rollup/handoffs"])
@pytest.mark.parametrize("variant", SAVED_AS)
def test_a_sample_reads_the_same_however_it_was_saved(samples, tmp_path, sample, variant):
    folder = samples / sample
    for path in folder.iterdir():
        (tmp_path / path.name).write_bytes(SAVED_AS[variant](path.read_text(encoding="utf-8")))
    found = read_paths([tmp_path])
    assert [substance(asdict(file)) for file in found] == [substance(asdict(file)) for file in read_paths([folder])]
    assert all(file.original == file.path.read_bytes() for file in found)


def test_windows_1252_is_read_with_a_warning():
    file = read_bytes("HANDSHAKE.md", HANDSHAKE.encode("cp1252"))
    assert file.claims[0].text == "café – open"
    assert "Windows-1252" in file.warnings[0]


def test_one_damaged_byte_does_not_garble_a_utf8_file():
    text, warnings = plain_text(HANDSHAKE.encode() + b"\xff", "HANDSHAKE.md")
    assert (text, len(warnings)) == (HANDSHAKE + "\ufffd", 1)


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\0", "binary"), (b"a" * (MAX_BYTES + 1), "16 MiB")],
    ids=["binary", "large"],
)
def test_a_binary_or_oversized_file_is_refused_with_its_cause(data, cause):
    with pytest.raises(Refused, match=cause):
        read_bytes("HANDSHAKE.md", data)


@pytest.mark.skipif(os.name == "nt", reason="needs pipes and symbolic links")
def test_one_bad_file_does_not_stop_the_rest(tmp_path):
    (tmp_path / "binary.md").write_bytes(bytes(range(256)))
    os.mkfifo(tmp_path / "pipe.md")
    (tmp_path / "loop.md").symlink_to("loop.md")
    (tmp_path / "HANDSHAKE.md").write_text(HANDSHAKE, encoding="utf-8")
    names = ["binary.md", "pipe.md", "loop.md", "missing.md", "HANDSHAKE.md", "HANDSHAKE.md"]
    files = read_paths(tmp_path / name for name in names)
    assert [file.kind for file in files] == ["handshake", *["refused"] * 4]
    assert all(file.path.name in file.warnings[0] and "Next: " in file.warnings[0] for file in files[1:])


def test_a_folder_search_leaves_other_documents_alone(tmp_path):
    for name in ("HANDSHAKE.md", ".git/HANDSHAKE.md", "README.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(HANDSHAKE, encoding="utf-8")
    files = read_paths([tmp_path])
    assert [file.path for file in files] == [tmp_path / "HANDSHAKE.md"]


def test_a_folder_with_nothing_to_import_says_so(root, codex):
    (root / "empty").mkdir()
    (file,) = codex.import_files("empty")["files"]
    assert file["kind"] == "refused" and "no handshake and no handoffs" in file["warnings"][0]


def test_a_lookalike_gives_no_entries_and_keeps_its_text(samples):
    files = read_paths([samples / "14-lookalike"])
    assert [(file.kind, file.handoffs, len(file.warnings)) for file in files] == [("unknown", (), 1)] * 2
    assert all(file.other[0].text == file.path.read_text(encoding="utf-8").strip() for file in files)


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_credential_is_masked_in_the_entries_and_in_the_original(codec):
    token = "ghp" + "_" + "q7Zp2LmX9vRt4KbW8n" * 2
    file = read_bytes("HANDSHAKE.md", f"{HANDSHAKE}- use {token}".encode(codec))
    assert file.original == f"{HANDSHAKE}- use [masked: GitHub token]".encode(codec)
    assert (file.claims[1].text, file.masked) == ("use [masked: GitHub token]", ("a GitHub token",))
    assert "GitHub token" in file.warnings[0] and token not in repr(file)


def test_a_credential_that_shows_only_once_lines_are_joined_is_masked():
    file = read_bytes("HANDSHAKE.md", b"The password:\n" + b"hunter" + b"2")
    assert file.claims[0].text == "The password: [masked: password]"


LINES = [
    *(f"## § {title}" for title in ("HANDSHAKE PROTOCOL", "SHIP STATE", "STANDING ORDERS", "RECOVERY GAPS")),
    *("## § REASONING ARCHIVE", "## § CONTRADICTION LOG", "## APPEND — ann", "## Next step", "## Goal: @", "# Handoff"),
    *("", "", "---", "```", "@", "- @", "  - @", "**@**", "### @", "# @", "<!-- @ -->", "@: @", "| @ | @ |"),
    *("[ann | 2026-03-04]", "@ [ann | 2026-03-04 | Σ.⊠]", "[ann | 2026-03-04] @", "| Agent | Role |", "- @ — @ — @"),
    *("DECISION: @", "DECISION:", "BECAUSE: @", "REJECTED: @ — @", "WITNESS: @", "RESOLUTION: @"),
    *("[2026-03-04] [bo] CONTRADICTS [§ SHIP STATE] by [ann]: @ vs @", "[GAP — needs recovery from bo]", "[GAP] @"),
]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(LINES), max_size=25), st.sampled_from(["HANDSHAKE.md", "2026-03-04_09-05_0012ab34.md"]))
def test_no_text_is_lost_whatever_the_order_of_lines(lines, name):
    numbers = iter(range(1000))
    text = re.sub("@", lambda _: f"w{next(numbers)}x", "\n".join(lines))
    found = repr(asdict(read_bytes(name, text.encode())) | {"original": None, "warnings": None})
    assert [word for word in re.findall(r"w\d+x", text) if word not in found] == []
