from projections.models.fields import ID, IMPORTED, TEXT, Model, Optional, fields, many

MODELS = {
    "decision": Model(
        "A decision and its reason.",
        fields(replaces=Optional(ID), imported=IMPORTED),
        fields(
            text=TEXT,
            because=TEXT,
            rejected=Optional(many(fields(alternative=TEXT, why=Optional(TEXT)))),
            witnesses=Optional(many(TEXT)),
        ),
    ),
    "gap": Model(
        "Something that is known to be missing, and where to recover it.",
        fields(imported=IMPORTED),
        fields(text=TEXT, source=TEXT),
    ),
    "order": Model(
        "A standing order of the operator's.", fields(replaces=Optional(ID), imported=IMPORTED), fields(text=TEXT)
    ),
}
