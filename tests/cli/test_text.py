"""Text at the command line: a leading dash, and several lines."""

import click
import pytest

from cli.app import handoff as top
from cli.framework import TEXT


def every_command(group, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if isinstance(command, click.Group):
            yield from every_command(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(every_command(top))
TEXTS = [(name, one) for name, command in COMMANDS.items() for one in command.params if one.type is TEXT]
DASHED = ["- checked the till", "--force skips the check", "-h is help", "-Cache is cold", "-5", "---", "- a=b\n- c"]


def parse(name, *words):
    return COMMANDS[name].make_context(f"handoff {name}", list(words), help_option_names=["-h", "--help"])


def refusal(name, *words):
    with pytest.raises(click.UsageError) as raised:
        parse(name, *words)
    return raised.value.format_message()


def line_with(name, wanted, text):
    words = []
    for one in COMMANDS[name].params:
        if one is wanted or one.required:
            value = text if one is wanted else getattr(one.type, "choices", ["plain"])[0]
            words += [*(one.opts[:1] if isinstance(one, click.Option) else ()), *[value] * max(one.nargs, 1)]
    return words


@pytest.mark.parametrize("text", DASHED)
def test_every_text_may_start_with_a_dash(text):
    assert len(TEXTS) > 50
    for name, wanted in TEXTS:
        context = parse(name, "--json", *line_with(name, wanted, text), "--as", "claude")
        assert context.params[wanted.name] in (text, (text,), ((text, text),)), name
        assert context.meta["handoff.actor"] == "claude" and context.meta["handoff.json"]


def test_text_that_could_be_an_option_gets_a_remedy_that_works():
    for name, wanted in TEXTS:
        if isinstance(wanted, click.Argument):
            words = line_with(name, wanted, "--force")
            assert f"handoff {name} [OPTIONS] -- " in refusal(name, *words)
            words.remove("--force")
            assert parse(name, *words, "--", "--force").params[wanted.name] == "--force"


@pytest.mark.parametrize("typo", [("--evidnce", "seen"), ("--evidnce=I saw it",), ("-evidence",)])
def test_a_misspelt_option_is_an_error_that_suggests_the_right_one(typo):
    said = refusal("claim", "- a fact", *typo)
    assert "No such option" in said and "--evidence" in said and "if that is text" not in said


def test_options_keep_their_other_forms():
    context = parse("claim", "--evidence=- I saw it", "-C../shop", "- a fact", "--section", "--")
    assert (context.params["evidence"], context.params["section"]) == ("- I saw it", "--")
    assert context.meta["handoff.start_in"] == "../shop"
    assert parse("note", "-Cmy shop", "Checked").meta["handoff.start_in"] == "my shop"
    assert "No such option" in refusal("claim", "A fact", "--file a.py")
    assert "requires an argument" in refusal("claim", "- a fact", "--evidence")


def test_a_query_is_any_words_but_a_misspelt_option():
    words = ("--force", "-march", "-name", "- the till", "-h is help")
    assert parse("search", *words, "-n5", "--by", "codex").params.items() >= {"words": words, "limit": 5}.items()
    said = refusal("search", "cache", "--sinc", "2h")
    assert "--since" in said and "handoff search [OPTIONS] -- WORDS" in said
    assert parse("search", "--", "--sinc").params["words"] == ("--sinc",)


def test_the_help_of_each_command_that_takes_text_says_how_to_give_several_lines():
    told = {name for name, one in COMMANDS.items() if "several lines" in one.get_help(click.Context(one))}
    assert told == {name for name, _ in TEXTS}


def test_a_list_is_recorded_as_it_was_typed_or_piped(operator, handoff):
    handoff("note", "- one\n- two", "--as", "claude")
    handoff("note", "-", "--as", "claude", stdin="- three\r\n- four\\n\r\n")
    assert [one["body"]["text"] for one in operator.log(type="note")] == ["- three\n- four\\n", "- one\n- two"]
