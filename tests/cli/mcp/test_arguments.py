"""Arguments as models and hosts really send them."""

import json

import pytest

from cli.mcp.tools import TOOLS
from handoff_ledger import Refused

NOT_TEXT = {"integer": 1500, "boolean": True, "string": ["a.py:1", "12345678"], "array": [["floats", "they round"]]}
EVERY_ARGUMENT = [(tool, name, field) for tool in TOOLS.values() for name, field in tool.schema["properties"].items()]


def checked(tool, **arguments):
    fields = tool.schema["properties"]
    required = {name: fields[name].get("enum", ["x"])[0] for name in tool.schema.get("required", ())}
    return tool.check(required | arguments)


def test_every_list_number_and_boolean_may_come_as_json_text_and_text_stays_text():
    for tool, name, field in EVERY_ARGUMENT:
        if field["type"] != "string":
            value = NOT_TEXT[field.get("items", field)["type"]]
            assert checked(tool, **{name: json.dumps(value)})[name] == value
            assert checked(tool, **{name: "null"}) == checked(tool)
        elif "enum" not in field:
            for text in ('["a"]', '{"a": 1}', '"quoted"', "true", "12"):
                assert checked(tool, **{name: text})[name] == text


def test_null_as_text_leaves_out_an_id_or_a_name_but_is_kept_as_words():
    for tool, name in (("claim", "replaces"), ("task", "id"), ("message", "to"), ("ack", "action")):
        assert checked(TOOLS[tool], **{name: "null"}) == checked(TOOLS[tool])
    for tool, name in (("search", "words"), ("note", "text"), ("claim", "evidence")):
        assert checked(TOOLS[tool], **{name: "null"})[name] == "null"


def test_a_blank_optional_argument_counts_as_left_out():
    for tool, name, _ in EVERY_ARGUMENT:
        if name not in tool.schema.get("required", ()):
            assert checked(tool, **{name: ""}) == checked(tool, **{name: " "}) == checked(tool)


@pytest.mark.parametrize(
    ("tool", "name", "sent", "meant"),
    [
        ("claim", "files", "[slug].tsx:3", ["[slug].tsx:3"]),
        ("claim", "files", ["", "a.py"], ["a.py"]),
        ("claim", "files", ['["a.py"]'], ['["a.py"]']),
        ("claim", "based_on", "12e45678", ["12e45678"]),
        ("task", "depends_on", "[1, 2]", ["1", "2"]),
        ("task", "id", 3, "3"),
        ("task", "id", 1.0, "1"),
        ("task", "depends_on", [1.0], ["1"]),
        ("search", "words", 429, "429"),
        ("search", "words", 2.0, "2.0"),
        ("resume", "budget", 1500.0, 1500),
        ("resume", "budget", "1500.0", 1500),
        ("decide", "rejected", ['["floats", "they round"]'], [["floats", "they round"]]),
        ("rollup", "dry_run", "False", False),
    ],
)
def test_other_forms_with_one_meaning_are_understood(tool, name, sent, meant):
    assert checked(TOOLS[tool], **{name: sent})[name] == meant


@pytest.mark.parametrize(
    ("tool", "name", "sent"),
    [
        ("resume", "budget", "lots"),
        ("resume", "budget", "true"),
        ("resume", "budget", 1500.5),
        ("rollup", "dry_run", "maybe"),
        ("claim", "files", "[1]"),
        ("claim", "files", {"path": "a.py"}),
        ("task", "id", True),
        ("claim", "evidnce", ""),
        ("claim", "evidnce", None),
        ("verify", "wait_for_previus", True),
    ],
)
def test_a_wrong_or_misspelt_argument_is_named(tool, name, sent):
    with pytest.raises(Refused) as raised:
        checked(TOOLS[tool], **{name: sent})
    assert name in raised.value.message


def test_every_tool_ignores_what_a_host_adds():
    for tool in TOOLS.values():
        assert checked(tool, wait_for_previous=True) == checked(tool)


@pytest.mark.slow
def test_a_client_that_quotes_and_fills_in_everything_is_served(project, connect, root):
    gemini = connect("gemini")
    (root / "basket.py").write_text("LIMIT = 5\n")
    claim = gemini("claim", text="[5]", files='["basket.py:1"]', section="", replaces="", wait_for_previous=True)
    assert project.show(claim)["state"] == "verified" and project.show(claim)["body"]["text"] == "[5]"
    gemini("decide", text="Use cents", because="exact", rejected=[["", ""]])
    gemini("task", action="add", text="Add the table", id="", depends_on="")
    assert "task-1" in gemini("task", action="start", id=1, text="")
    assert "Use cents" in gemini("show", what="", at="")
    assert "Nobody here is called codx" in gemini("message", text="Is it five?", to="codx", reply_to="")
    assert "Nobody here is called codx" in gemini("show", what="log", by="codx")
    assert "Nobody here is called codx" in gemini("search", words="cents", by="codx")
    assert "text" in gemini.refusal("note", text="")
