import os
import subprocess

import pytest

from handoff_ledger import Workspace

PAGE = "# Session Handoff\n\n## Goal\nChart the tides\n\n## Next Step\nRead the gauge\n"
GUIDE = "# Installing\n\n## Goal\nGet it running\n\n## Next steps\nRead the manual\n"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")


def found(work, *paths):
    return {file["path"]: file["kind"] for file in work.import_files(paths, dry_run=True)["files"]}


@pytest.mark.parametrize("in_git", [True, False])
def test_a_search_takes_the_likely_files_and_honours_gitignore_unless_one_is_named(root, codex, in_git):
    likely = [".claude/handoff.md", "docs/handoffs/monday.md", "docs/tuesday.md", "kept/HANDOFF.md"]
    others = ["build/HANDOFF.md", "kept/old-handoff.md", "node_modules/x/HANDOFF.md", ".claude/commands/handoff.md"]
    write(root, dict.fromkeys(likely + others, PAGE))
    write(root, {"docs/install.md": GUIDE, "docs/index.md": GUIDE, ".vscode/tasks.json": "{}"})
    write(root, {".gitignore": "build/\n!\n", "kept/.gitignore": "*.md\n!HANDOFF.md\n"})
    if in_git:
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    assert sorted(found(codex)) == likely
    assert list(found(codex, "build", "kept/old-handoff.md")) == others[:2]


@pytest.mark.skipif(os.name == "nt", reason="needs pipes and symbolic links")
def test_loops_pipes_and_links_out_of_the_folder_are_refused_and_the_rest_is_taken(root, codex):
    write(root, {"HANDOFF.md": PAGE, "../private.md": PAGE})
    (root / "again").symlink_to(".")
    (root / "loop-handoff.md").symlink_to("loop-handoff.md")
    (root / "outside-handoff.md").symlink_to("../private.md")
    os.mkfifo(root / "pipe-handoff.md")
    os.mkfifo(root / "pipe.md")
    bad = ("loop-handoff.md", "outside-handoff.md", "pipe-handoff.md")
    assert found(codex) == {"HANDOFF.md": "handoff", **dict.fromkeys(bad, "refused")}


def test_a_ledger_leaves_its_own_documents_alone_and_a_new_one_takes_the_overflow_too(root, claude, tmp_path):
    with claude.batch():
        for number in range(60):
            claude.claim(f"Gauge {number} is calibrated")
    assert found(claude) == {".": "refused"}
    documents = {path.relative_to(root): path.read_text("utf-8") for path in root.rglob("*.md")}
    write(tmp_path / "clone", {name: text for name, text in documents.items() if "backups" not in name.parts})
    with Workspace.init(tmp_path / "clone", new=True) as clone:
        assert sum("is calibrated" in claim["summary"] for claim in clone.log(type="claim")) == 60


@pytest.mark.parametrize("codec", ["utf-8", "utf-16"])
def test_a_long_file_is_found_by_its_title_wherever_the_peek_cuts_it(root, codex, codec):
    names = [f"notes{shift}.md" for shift in range(3)]
    for shift, name in enumerate(names):
        (root / name).write_bytes(f"# 交接\n\n## Next steps\n{'x' * shift}{'潮' * 2000}\n".encode(codec))
    assert found(codex) == dict.fromkeys(names, "handoff")
