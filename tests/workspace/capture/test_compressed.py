import gzip

from tests.workspace.capture.written import Written


def test_a_compressed_transcript_is_refused_with_a_remedy_that_helps(operator, root):
    (root / "full.jsonl.gz").write_bytes(gzip.compress(Written(root).prompt("Fix the cache").path.read_bytes()))
    assert "unpack it" in operator.import_files([root / "full.jsonl.gz"])["files"][0]["warnings"][0]
