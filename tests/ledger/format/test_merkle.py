import random
from functools import cache
from hashlib import sha256

import pytest

from ledger.format import merkle

LEAVES = [merkle.leaf_hash(b"%d" % number) for number in range(600)]


@cache
def root(start, end):
    """RFC 6962's own recursive definition."""
    if end - start == 1:
        return LEAVES[start]
    split = 1
    while split * 2 < end - start:
        split *= 2
    return sha256(b"\x01" + root(start, start + split) + root(start + split, end)).digest()


def subtrees(level, index):
    return root(index << level, (index + 1) << level)


def pairs():
    """Every (position, size) of the small trees, and a seeded sample of larger ones."""
    chance = random.Random(6962)
    sizes = [chance.randrange(34, len(LEAVES)) for _ in range(200)]
    return [(i, size) for size in range(1, 34) for i in range(size)] + [(chance.randrange(n), n) for n in sizes]


def spoiled(proof):
    yield [*proof, LEAVES[0]]
    for place in range(len(proof)):
        yield proof[:place] + proof[place + 1 :]
        yield [*proof[:place], sha256(proof[place]).digest(), *proof[place + 1 :]]


def test_the_edge_gives_the_root_of_every_size():
    edge = merkle.Edge()
    assert edge.root() == sha256().digest()
    for size, leaf in enumerate(LEAVES, 1):
        for level, index, node in edge.add(leaf):
            assert node == subtrees(level, index)
        assert edge.root() == merkle.Edge.of(size, subtrees).root() == root(0, size)


def test_an_inclusion_proof_holds_for_its_own_leaf_and_place_alone():
    for index, size in pairs():
        proof, leaf, top = merkle.prove_inclusion(index, size, subtrees), LEAVES[index], root(0, size)
        assert merkle.check_inclusion(leaf, index, size, proof, top)
        assert not merkle.check_inclusion(LEAVES[index + 1], index, size, proof, top)
        assert not any(merkle.check_inclusion(leaf, other, size, proof, top) for other in (index - 1, index + 1))
        assert not any(merkle.check_inclusion(leaf, index, size, bad, top) for bad in spoiled(proof))


@pytest.mark.parametrize("position", [-1, 6])
def test_nothing_is_proved_about_what_is_not_in_the_tree(position):
    with pytest.raises(ValueError, match="tree of 5"):
        merkle.prove_inclusion(position, 5, subtrees)
