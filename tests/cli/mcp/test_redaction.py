import re

import pytest


@pytest.mark.slow
def test_the_pages_that_a_server_kept_are_dropped_by_a_redaction(project, connect):
    claude = connect("claude")
    claim = claude("claim", text="filler " * 3000 + "zebraquartz " * 1000)
    last_page = re.search(r'show\(what="(.+)"\)\]$', claude("show", what=claim))[1].replace("-2-", "-3-")
    assert "zebraquartz" in claude("show", what=last_page)
    project.redact(claim, why="A password", text="zebraquartz")
    assert "repeat the call" in claude.refusal("show", what=last_page)
    assert "zebraquartz" not in claude("show", what=claim)
