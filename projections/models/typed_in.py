from projections.models.fields import ID, TEXT, Model, Optional, fields

MODELS = {
    "adoption": Model(
        "The signer has made the words typed into a rescued file its own `claim`. `target` is the `backup` event.",
        fields(target=ID, claim=ID),
    ),
    "dismissal": Model(
        "The operator dismisses the words typed into a rescued file, or the flag on a task that was finished without "
        "its own check. `target` is the `backup` or the `task-done` event.",
        fields(target=ID),
        fields(why=Optional(TEXT)),
    ),
}
