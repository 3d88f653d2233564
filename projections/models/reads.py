from projections.models.fields import ID, Model, Optional, fields, many, one_of

MODELS = {
    "read": Model(
        "What `resume` showed a reader: entries that were new to it, events that overruled a session, and "
        "corrections to entries that it had been shown. `through` is the newest event at the time of reading. "
        "With a `moment`, a hook showed them at a prompt or an edit, and `through` repeats that of the read before.",
        fields(shown=Optional(many(ID)), corrected=Optional(many(ID)), through=ID),
        fields(moment=Optional(one_of("prompt", "edit"))),
    ),
}
