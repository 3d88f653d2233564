"""What all three kinds of remote promise."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from ledger.errors import Refused
from ledger.remotes.interface import Outgoing, side_strand
from tests.ledger.remotes.strands import LEDGER, Chain


def test_what_one_copy_pushes_another_reads_from_any_seq(connect, url):
    writer, reader = connect(url), connect(url, None)
    long, short = Chain(1, 1030), Chain(2, 3)
    assert (reader.ledger(), reader.checkpoints(), list(reader.fetch(long.id))) == (None, {}, [])
    writer.push([long.push(0, 990), short.push(0, 3)])
    writer.push([long.push(990, 1030)])
    assert reader.checkpoints() == {long.id: long.checkpoint(1030).note, short.id: short.checkpoint(3).note}
    assert reader.ledger() == LEDGER
    assert list(reader.fetch(long.id)) == long.expected(0, 1030)
    for start, end in [(985, 1005), (1000, 1030), (1029, 5000), (1030, 1031), (4, 4)]:
        assert list(reader.fetch(long.id, start, end)) == long.expected(start, end)
    together = zip(reader.fetch(long.id), reader.fetch(short.id), strict=False)
    assert list(together) == list(zip(long.expected(0, 3), short.expected(0, 3), strict=True))
    assert list(reader.fetch("../elsewhere")) == []


def test_a_repeated_or_stale_push_doubles_nothing_and_never_lowers_the_checkpoint(connect, url):
    chain, stale = Chain(1, 12), connect(url)
    stale.push([chain.push(0, 2)])
    assert stale.checkpoints() == {chain.id: chain.checkpoint(2).note}
    connect(url).push([chain.push(2, 12)])
    for start, end in [(2, 7), (0, 12), (2, 12)]:
        stale.push([chain.push(start, end)])
        assert stale.checkpoints() == {chain.id: chain.checkpoint(12).note}
    assert list(stale.fetch(chain.id)) == chain.expected(0, 12)


def test_an_interrupted_push_shows_no_checkpoint_and_the_next_finishes_it(connect, url):
    chain, remote = Chain(1, 1020), connect(url)
    remote.push([chain.push(0, 5)])

    def interrupted():
        yield from chain.events[5:1015]
        assert connect(url).checkpoints() == {chain.id: chain.checkpoint(5).note}
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        remote.push([chain.push(5, 1020)._replace(events=interrupted())])
    remote = connect(url)
    assert remote.checkpoints() == {chain.id: chain.checkpoint(5).note}
    remote.push([chain.push(5, 1020)])
    assert remote.checkpoints() == {chain.id: chain.checkpoint(1020).note}
    assert list(remote.fetch(chain.id)) == chain.expected(0, 1020)


def test_copies_that_push_at_once_to_an_empty_remote_lose_nothing(connect, url):
    common, own = Chain(9, 30), [Chain(number, 4) for number in range(3)]
    remotes = [connect(url) for _ in own]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: remotes[n].push([common.push(0, 10 + 10 * n), own[n].push(0, 4)]), range(3)))
    reader = connect(url)
    assert reader.checkpoints() == {chain.id: chain.checkpoint(len(chain.events)).note for chain in [common, *own]}
    for chain in [common, *own]:
        assert list(reader.fetch(chain.id)) == chain.expected(0, 30)


def test_both_sides_of_a_fork_are_kept_even_if_they_raced_for_one_strand(connect, url):
    one, other, remote = Chain(1, 8), Chain(1, 6, forks_at=4), connect(url)
    side = side_strand(other.id, other.events[4].event.id)
    remote.push([one.push(0, 8)])
    remote.push([other.push(4, 6), other.push(0, 6, side)])
    assert remote.checkpoints() == {one.id: one.checkpoint(8).note, side: other.checkpoint(6).note}
    assert list(remote.fetch(side)) == other.expected(0, 6)
    assert sorted(remote.fetch(one.id)) == sorted(one.expected(0, 8) + other.expected(4, 6))


def test_an_erasure_takes_only_what_it_names_from_every_strand_and_a_retry_does_not_undo_it(connect, url):
    chain, remote = Chain(1, 12), connect(url)
    side = side_strand(chain.id, "ab" * 32)
    remote.push([chain.push(0, 12), chain.push(0, 12, side)])
    remote.push([chain.push(0, 8)])
    erasures = [chain.erasure(1), chain.erasure(6)._replace(body=False), chain.erasure(11)._replace(attachments=())]
    for _ in range(2):
        remote.erase([*erasures, Chain(2, 1).erasure(0)])
    remote.push([chain.push(0, 12)])
    expected = chain.expected(0, 12)
    expected[1] = expected[1]._replace(body=None, salt=None, attachments=())
    expected[6] = expected[6]._replace(attachments=())
    expected[11] = expected[11]._replace(body=None, salt=None)
    reader = connect(url)
    assert list(reader.fetch(chain.id)) == list(reader.fetch(side)) == expected


def test_an_event_that_was_erased_before_it_was_sent_arrives_bare(connect, url):
    chain, remote = Chain(1, 2), connect(url)
    event, (attachment,) = chain.events[1]
    event.body = event.salt = None
    chain.events[1] = Outgoing(event, [attachment._replace(salt=None, data=None)])
    remote.push([chain.push(0, 2)])
    assert list(remote.fetch(chain.id, 1)) == [(1, event.note, None, None, ())]


def test_only_the_ledger_that_it_holds_may_write(connect, url):
    ours, theirs = Chain(1, 2), Chain(2, 2, ledger="2f" * 32)
    stranger = connect(url, theirs.ledger)
    assert stranger.ledger() is None
    connect(url).push([ours.push(0, 2)])
    for remote, reason in [(stranger, "another ledger, 1e1e1e1e"), (connect(url, None), "reading only")]:
        with pytest.raises(Refused, match=reason):
            remote.push([theirs.push(0, 2)])
        with pytest.raises(Refused, match=reason):
            remote.erase([ours.erasure(0)])
    for misfit in (theirs.push(0, 2), ours.push(0, 2, ours.id + "/../x")):
        with pytest.raises(Refused, match="is not for strand"):
            connect(url).push([misfit])
    assert list(stranger.checkpoints()) == [ours.id]
    assert list(stranger.fetch(ours.id)) == ours.expected(0, 2)


def test_many_strands_go_in_one_push(connect, url):
    chains = [Chain(number, 1) for number in range(130)]
    connect(url).push(chain.push(0, 1) for chain in chains)
    assert connect(url).checkpoints() == {chain.id: chain.checkpoint(1).note for chain in chains}
