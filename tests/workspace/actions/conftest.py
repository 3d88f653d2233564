import re

import pytest


@pytest.fixture
def section(root):
    """The text under one heading of HANDSHAKE.md, after its gloss."""

    def read(heading):
        text = (root / "HANDSHAKE.md").read_text("utf-8")
        return re.search(rf"^## {re.escape(heading)}\n\n\*[^\n]+\*\n(.*?)(?=^## |^<!--)", text, re.S | re.M)[1].strip()

    return read


@pytest.fixture
def seam():
    """Records a seam as `work`, with whichever fields the test cares about."""

    def record(work, **given):
        return work.seam(**{"goal": "Fix the cache", "stopped": "Reads work", "next": "Edit warmup.py", **given})

    return record


@pytest.fixture
def take():
    return lambda work, seam, **given: work.ack(seam, understood="Reads work", first_action="Open warmup.py", **given)


@pytest.fixture
def handoffs(root):
    """The text of the one file in the handoffs folder whose name matches a pattern."""

    def read(pattern):
        (file,) = (root / ".handoff/handoffs").glob(pattern)
        return file.read_text("utf-8")

    return read
