from projections.models.fields import (
    FLAG,
    ID,
    IMPORTED,
    KEY,
    NAME,
    TEXT,
    Model,
    Optional,
    fields,
    many,
    matching,
    number,
    one_of,
)

_PLACE = matching("[0-9a-f]{16}")
_SIGNATURE = matching("[A-Za-z0-9+/]{86}==")
_CHECKPOINT = fields(ledger=ID, chain=matching("[0-9a-f]{32}"), size=number(1), root=ID)
_ABOUT = {"name": Optional(TEXT), "about": Optional(TEXT), "operator": Optional(TEXT)}


MODELS = {
    "init": Model(
        "The first event. Its id is the ledger's.",
        fields(operators=many(KEY, 1), machine=KEY, place=Optional(_PLACE), follows=Optional(many(_CHECKPOINT))),
        fields(**_ABOUT),
    ),
    "chain": Model(
        "Opens the chain of another copy.",
        fields(machine=KEY, place=Optional(_PLACE), credential=Optional(KEY), voucher=Optional(_SIGNATURE)),
    ),
    "enrol": Model("A machine enrols an agent's key on its chain.", fields(key=KEY)),
    "admit": Model("The operator admits a machine, back to its first event.", fields(machine=KEY)),
    "setting": Model(
        "The operator changes something that documents depend on.",
        fields(name=one_of("name", "about", "operator", "stale-days"), number=Optional(number(1, 36500))),
        fields(text=Optional(TEXT)),
    ),
    "agent": Model(
        "An agent's line on the roster.",
        fields(name=NAME, imported=IMPORTED),
        fields(display=Optional(TEXT), role=Optional(TEXT), engine=Optional(TEXT)),
    ),
    "backup": Model(
        "A copy was made, or a generated file's foreign bytes were rescued into the attachment. "
        "`typed` has the words that someone had added, and `typed_whole` is false if they were cut short.",
        fields(reason=one_of("copy", "edited", "older", "foreign")),
        fields(
            path=TEXT,
            sha256=ID,
            bytes=number(0),
            kept_at=Optional(TEXT),
            masked=Optional(many(TEXT)),
            typed=Optional(many(fields(text=TEXT, base=Optional(TEXT)))),
            typed_whole=Optional(FLAG),
        ),
    ),
    "redaction": Model(
        "The operator erases the bodies and attachments of the `targets`, whole. Their notes stay, and still verify.",
        fields(targets=many(ID, 1)),
        fields(why=TEXT),
    ),
    "repair": Model(
        "A repair changed the stored events. The operator's also settles a fork, by naming the `tips` of its sides.",
        fields(tips=Optional(many(ID, 2))),
        fields(found=Optional(many(TEXT)), restored=number(0), lost=Optional(many(TEXT))),
    ),
}
