from projections.models.fields import ID, Model, Optional, fields, many

MODELS = {
    "read": Model(
        "What `resume` showed a reader: entries that were new to it, events that overruled a session, and "
        "corrections to entries that it had been shown. `through` is the newest event at the time of reading.",
        fields(shown=Optional(many(ID)), corrected=Optional(many(ID)), through=ID),
    ),
}
