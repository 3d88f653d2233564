from projections.models.fields import ID, TEXT, Model, Optional, fields

MODELS = {
    "task-undo": Model("The operator makes a done task pending again.", fields(target=ID), fields(text=Optional(TEXT))),
    "replacement": Model("The operator replaces another's decision `by` one of their own.", fields(target=ID, by=ID)),
}
