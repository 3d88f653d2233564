from projections.models.fields import GIT, ID, IMPORTED, SESSION, TEXT, Model, Optional, fields, many, number, one_of

_ALTITUDE = Optional(one_of("strategic", "tactical", "operational"))
_COUNT = Optional(number(1, 100))

MODELS = {
    "session-update": Model(
        "Changes what a session's handoff says. `sets` names the texts that it replaces, where a `title` with no text "
        "goes back to the suggested one. `threads`, `done` and `files` count the body's lists. `closes` names each "
        "thread by the update that opened it and its place there, from 1.",
        fields(
            sets=Optional(many(one_of("goal", "context", "title", "phase"))),
            threads=_COUNT,
            done=_COUNT,
            files=_COUNT,
            closes=Optional(many(fields(event=ID, number=number(1)))),
            operator_altitude=_ALTITUDE,
            system_altitude=_ALTITUDE,
            momentum=Optional(one_of("rising", "stable", "falling")),
            imported=IMPORTED,
        ),
        fields(
            goal=Optional(TEXT),
            context=Optional(TEXT),
            title=Optional(TEXT),
            trigger=Optional(TEXT),
            phase=Optional(TEXT),
            threads=Optional(many(TEXT)),
            done=Optional(many(TEXT)),
            files=Optional(many(fields(path=TEXT, note=Optional(TEXT)))),
            **GIT,
        ),
    ),
    "session-merge": Model(
        "Says what this session took in from the session `source`.",
        fields(source=SESSION, imported=IMPORTED),
        fields(text=TEXT, **GIT),
    ),
    "promotion": Model(
        "Something made in a session that belongs upstream.",
        fields(kind=one_of("pattern", "script", "config", "spec"), imported=IMPORTED),
        fields(text=TEXT, target=TEXT, why=Optional(TEXT), **GIT),
    ),
    "promotion-done": Model("A promotion has been carried out.", fields(target=ID, imported=IMPORTED)),
}
