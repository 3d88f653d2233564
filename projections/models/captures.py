from projections.models.fields import (
    DATE,
    FLAG,
    ID,
    SESSION,
    TEXT,
    Model,
    Optional,
    fields,
    many,
    matching,
    number,
    one_of,
)

_TURN = fields(
    start=number(0),
    end=number(0),
    began=Optional(DATE),
    ended=Optional(DATE),
    branch=Optional(TEXT),
    prompted=Optional(FLAG),
    commands=number(0),
    failed=number(0),
    files=Optional(
        many(
            fields(
                path=TEXT,
                step=number(0),
                time=Optional(DATE),
                lines=Optional(many(number(0))),
                by_shell=Optional(FLAG),
                harmless=Optional(FLAG),
            )
        )
    ),
    commits=Optional(many(matching("[0-9a-f]{7,64}"))),
    checks=Optional(
        many(
            fields(
                kind=one_of("test", "build", "lint"),
                step=Optional(number(0)),
                time=Optional(DATE),
                passed=Optional(FLAG),
                partial=Optional(FLAG),
                language=Optional(matching("[a-z]{1,20}")),
            )
        )
    ),
    said=Optional(many(one_of("test", "some-tests", "build", "lint", "checks"))),
    delegated=Optional(number(0)),
    compacted=Optional(FLAG),
    failure=Optional(one_of("limit", "error", "interrupt")),
    finished=Optional(FLAG),
)

MODELS = {
    "capture": Model(
        "Turns that the machine observed in a host's transcript, between the positions `start` and `end`, whose hash "
        "is `sha256`. `text` is the salted hash of their prompts, messages and commands, which are its attachment only "
        "if the operator shares them. The last turn may still grow, so it is read again from `last_start`. `files` are "
        "checksums of the changed paths. `past` marks an import, as against a capture made as the work went.",
        fields(
            session=SESSION,
            transcript=matching("[0-9a-f]{16}"),
            start=number(0),
            end=number(0),
            last_start=number(0),
            last_end=number(0),
            sha256=ID,
            text=ID,
            files=Optional(many(number(0))),
            past=Optional(FLAG),
        ),
        fields(host=TEXT, subagent=Optional(TEXT), skipped=Optional(number(1)), turns=many(_TURN, 1)),
    ),
}
