from projections.models.fields import FLAG, GIT, ID, IMPORTED, NAME, TEXT, WORK, Model, Optional, fields, many, matching

MODELS = {
    "seam": Model(
        "A handoff. `changed` and `unchanged` are the pinned claims whose files it found to be newly so. "
        "`automatic` marks one that the product drafted for a session that left none.",
        fields(
            to=Optional(NAME),
            worked_by=Optional(many(NAME)),
            brief=Optional(ID),
            changed=Optional(many(ID)),
            unchanged=Optional(many(ID)),
            label=Optional(matching("[0-9a-f]{8}")),
            automatic=Optional(FLAG),
            imported=IMPORTED,
        ),
        fields(
            goal=Optional(TEXT),
            stopped=Optional(TEXT),
            next=Optional(TEXT),
            done=Optional(TEXT),
            abandoned=Optional(TEXT),
            slug=Optional(TEXT),
            **GIT,
            work=WORK,
            more=Optional(many(fields(title=Optional(TEXT), text=TEXT))),
        ),
    ),
    "ack": Model(
        "The receiver's answer to a handoff.",
        fields(target=ID, confirmed=FLAG, imported=IMPORTED),
        fields(understood=TEXT, first_action=Optional(TEXT), **GIT),
    ),
    "completion": Model("The sender closes a handoff, naming the ACK that it saw.", fields(target=ID, ack=ID)),
}
