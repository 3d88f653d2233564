from projections.models.fields import (
    EVIDENCE,
    FLAG,
    ID,
    IMPORTED,
    NAME,
    PROOF,
    SECTION,
    TEXT,
    Model,
    Optional,
    fields,
    many,
    one_of,
)

MODELS = {
    "claim": Model(
        "A statement of fact. With no section it stands in its author's.",
        fields(
            section=Optional(SECTION),
            proof=PROOF,
            pinned=Optional(FLAG),
            based_on=Optional(many(ID)),
            replaces=Optional(ID),
            fills=Optional(ID),
            imported=IMPORTED,
        ),
        fields(text=TEXT, **EVIDENCE),
    ),
    "confirmation": Model(
        "An agent verifies an entry against evidence, or the operator confirms it.",
        fields(target=ID, proof=PROOF, pinned=Optional(FLAG), partly=Optional(FLAG)),
        fields(**EVIDENCE),
    ),
    "retraction": Model("An author withdraws an entry.", fields(target=ID), fields(why=Optional(TEXT))),
    "contradiction": Model(
        "Disputes an entry. An imported one whose entry is gone has `against`, `section` and `claim` for a target.",
        fields(target=Optional(ID), against=Optional(NAME), proof=PROOF, imported=IMPORTED),
        fields(text=TEXT, claim=Optional(TEXT), section=Optional(TEXT), **EVIDENCE),
    ),
    "resolution": Model(
        "The operator settles a contradiction. An imported one may leave `uphold` out, and then changes no claim.",
        fields(target=ID, uphold=Optional(one_of("claim", "contradiction", "neither")), imported=IMPORTED),
        fields(note=Optional(TEXT)),
    ),
}
