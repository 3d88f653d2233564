from projections.models.fields import GIT, IMPORTED, SESSION, TEXT, Model, Optional, fields, one_of

MODELS = {
    "note": Model("An action, for the session's running log.", fields(imported=IMPORTED), fields(text=TEXT, **GIT)),
    "session-start": Model(
        "Opens a session by name. Any other first write opens one too.",
        fields(parent=Optional(SESSION), imported=IMPORTED),
        fields(goal=Optional(TEXT), **GIT),
    ),
    "session-end": Model(
        "Ends a session. `died` is for one that another closes.",
        fields(
            session=SESSION,
            reason=one_of("task_completed", "context_limit", "error", "user_interrupt", "died"),
            imported=IMPORTED,
        ),
        fields(summary=Optional(TEXT), **GIT),
    ),
}
