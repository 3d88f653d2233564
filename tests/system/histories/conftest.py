import pytest

from projections.rules import handshake_layout, paged_documents


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    """Short histories then reach second pages, earlier parts of the index, and a roster that does not fit."""
    monkeypatch.setattr(handshake_layout, "PAGE_SIZE", 3)
    monkeypatch.setattr(handshake_layout, "ROSTER_ROWS", 4)
    monkeypatch.setattr(paged_documents, "PART_SIZE", 4)
