import random

import pytest

from ledger.format.merkle import leaf_hash
from ledger.store.ancestry import Ancestry


@pytest.mark.parametrize("seed", range(5))
def test_the_ancestry_answers_as_a_plain_graph_does(seed):
    chance, ancestry, places, prevs, ancestors = random.Random(seed), Ancestry(), [], [], []
    # Ids that start alike share a bucket.
    leaves = [bytes([number % 3, 0, 0, 0]) + leaf_hash(b"%d" % number)[4:] for number in range(150)]
    for number, leaf in enumerate(leaves):
        prev = chance.choice([number - 1] * 6 + [chance.randrange(number), None]) if number else None
        seen = [chance.randrange(number)] if number and chance.random() < 0.1 else []
        seq, clock = (0, 1) if prev is None else (value + chance.choice([1] * 9 + [2**40]) for value in places[prev])
        assert ancestry.find(leaf.hex()) is None and ancestry.add(leaf, seq, clock, prev, seen) == number
        parents = seen if prev is None else [prev, *seen]
        assert ancestry.parents(number) == parents and ancestry.prev(number) == prev
        places.append((seq, clock))
        prevs.append([number] if prev is None else [*prevs[prev], number])
        ancestors.append({number}.union(*(ancestors[parent] for parent in parents)))
    for number, leaf in enumerate(leaves):
        assert (ancestry.find(leaf.hex()), ancestry.leaf(number)) == (number, leaf)
        assert (ancestry.seqs[number], ancestry.clocks[number]) == places[number]
        assert list(ancestry.line(number)) == prevs[number]
        pair = {number, chance.randrange(150)}
        assert list(ancestry.with_ancestors(pair)) == [any(n in ancestors[one] for one in pair) for n in range(150)]
        assert list(ancestry.with_descendants(pair)) == [bool(pair & its) for its in ancestors]
