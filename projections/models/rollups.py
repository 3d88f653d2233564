from projections.models.fields import ID, IMPORTED, TEXT, Model, Optional, fields, many, matching, number

_IDS = Optional(many(ID))
_WORD = matching("[a-z-]+")
_CITED = Optional(
    many(fields(id=ID, role=_WORD, by=Optional(ID), spans=Optional(many(number(0))), marks=Optional(many(_WORD))))
)

MODELS = {
    "rollup": Model(
        "Covers handoffs and earlier rollups. It cites by id, and its only text is what its author wrote. "
        "`draft` lists what each section quotes, as ids and ranges of characters. "
        "`name` is a hash of the slug, which keeps two files of one day apart.",
        fields(
            covers=_IDS,
            rollups=_IDS,
            through=Optional(ID),
            name=matching("[0-9a-f]{8}"),
            decisions=_IDS,
            abandoned=_IDS,
            open=_IDS,
            more_open=Optional(number(1)),
            imported=IMPORTED,
        ),
        fields(
            slug=TEXT,
            built=Optional(TEXT),
            abandoned=Optional(TEXT),
            state=Optional(TEXT),
            next=Optional(TEXT),
            through=Optional(TEXT),
            draft=Optional(fields(built=_CITED, abandoned=_CITED, state=_CITED, next=_CITED)),
            more=Optional(many(fields(title=Optional(TEXT), text=TEXT))),
        ),
    ),
}
