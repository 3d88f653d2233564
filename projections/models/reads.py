from projections.models.fields import ID, TEXT, Model, Optional, fields, many, number, one_of

MODELS = {
    "read": Model(
        "What `resume` showed a reader: entries that were new to it, events that overruled a session, and "
        "corrections to entries that it had been shown. `through` is the newest event at the time of reading. "
        "With a `moment`, a hook showed them at a prompt or an edit, and `through` repeats that of the read before. "
        "`listed` has all that each part of a `resume` showed: the starts of the events' ids, and a count of its other "
        "lines. `left_out` counts what did not fit. A `resume` of release 0.1.0 has neither.",
        fields(shown=Optional(many(ID)), corrected=Optional(many(ID)), through=ID),
        fields(
            moment=Optional(one_of("prompt", "edit")),
            session=Optional(TEXT),
            listed=Optional(many(fields(part=TEXT, ids=Optional(many(TEXT)), unnamed=Optional(number(1))))),
            left_out=Optional(number()),
        ),
    ),
}
