from projections.models.fields import DATE, FLAG, ID, TEXT, Model, Optional, fields, many, matching, number

MODELS = {
    "import": Model(
        "A hand-kept file, whose bytes are the attachment. The entries found in it name this event as their source. "
        "With no attachment, it says that a commit `deleted` the file, or which imported entries are now live. "
        "`ledger` names an earlier ledger whose database the entries were carried over from.",
        fields(retires=Optional(many(ID)), revives=Optional(many(ID))),
        fields(
            path=TEXT,
            sha256=Optional(ID),
            bytes=Optional(number(0)),
            masked=Optional(many(TEXT)),
            warnings=Optional(many(TEXT)),
            commit=Optional(matching("[0-9a-f]{40,64}")),
            commit_author=Optional(TEXT),
            commit_date=Optional(DATE),
            renamed_from=Optional(TEXT),
            deleted=Optional(FLAG),
            ledger=Optional(ID),
        ),
    ),
}
