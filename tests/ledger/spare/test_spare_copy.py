"""The spare copy gives back what the database holds."""

import random
from contextlib import closing

import pytest

from ledger.spare import mirror
from ledger.spare.files import BATCH, SpareCopy
from ledger.store import database
from ledger.writing.writer import Writer

PIECES = ['"', "\\", "\n", "\t", "\0", "\x7f", "%b", "—", "\u2028", "🌊", "attachments", '"}\n{"seq":', "tide"]


def awkward(source):
    return "".join(source.choices(PIECES, k=source.randrange(8)))


def files_of(folder):
    return {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_the_files_are_the_same_however_the_writes_were_batched(copy, tmp_path):
    source = random.Random(0)
    with closing(database.Store.for_writing(copy.database)) as kept:
        writer = Writer(kept, copy.home)
        for size in (3, 4, BATCH - 1, BATCH, BATCH + 1, 2 * BATCH + 5):
            writer.begin()
            while writer.append("claude", "claim", {"text": awkward(source)}, {"a": awkward(source)}).seq < size - 1:
                pass
            writer.commit()
        SpareCopy(tmp_path / "pushed").push(kept, *kept.checkpoints(writer.chain))
        assert files_of(copy.spare_folder()) == files_of(tmp_path / "pushed")
        assert mirror.lacking(kept, copy.home.spare(copy.ledger), writer.chain, size) == 0


@pytest.mark.parametrize("name", ["0000000000.notes", "0000000000.bodies", "attachments/*"])
def test_one_changed_byte_leaves_one_event_lacking(story, name):
    chain = story.say(attachments=[b"kept"]).chain
    file = min(story.spare_folder(chain).glob(name))
    with story.reading() as store:
        given = store, story.home.spare(story.ledger), chain, store.chain_size(chain)
        assert mirror.lacking(*given) == 0
        true = file.read_bytes()
        file.write_bytes(true[:-4] + b"#" + true[-3:])
        assert mirror.lacking(*given) == 1
