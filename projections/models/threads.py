from projections.models.fields import ID, IMPORTED, NAME, TEXT, Model, Optional, fields, many, one_of

_TEXTS = Optional(many(TEXT))


MODELS = {
    "message": Model(
        "Opens a thread, or with `target` adds to one. A verify request names `claims`; a research request, `notes`.",
        fields(
            to=Optional(NAME),
            target=Optional(ID),
            template=Optional(one_of("research", "verify")),
            claims=Optional(many(ID)),
            imported=IMPORTED,
        ),
        fields(text=TEXT, title=Optional(TEXT), notes=Optional(many(TEXT))),
    ),
    "reply": Model(
        "Answers a message. The lists answer a research request.",
        fields(target=ID, imported=IMPORTED),
        fields(text=TEXT, gaps=Optional(many(TEXT)), suggested=Optional(many(TEXT)), repairs=Optional(many(TEXT))),
    ),
    "finding": Model("What a thread established.", fields(target=ID, imported=IMPORTED), fields(text=TEXT)),
    "brief": Model(
        "The longer story behind a seam. Its `facts` are claims; only an imported one has `stated_facts`, as text.",
        fields(to=Optional(NAME), facts=Optional(many(ID)), imported=IMPORTED),
        fields(
            text=TEXT,
            title=Optional(TEXT),
            stated_facts=_TEXTS,
            constraints=_TEXTS,
            recommendations=_TEXTS,
            exhibits=_TEXTS,
            next_decision=Optional(TEXT),
        ),
    ),
}
