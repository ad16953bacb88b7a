"""The Python and the commands that docs/commands.md shows, read from the page itself."""

import inspect
import re
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import create_autospec

import pytest

import paragen_lite

MANUAL = (Path(__file__).parents[1] / "docs/commands.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"^```(\w*)\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)
USAGES = [code for _, code in BLOCKS if code.startswith("paragen-lite ")]
COMMANDS = sorted({usage.split()[1] for usage in USAGES})
FUNCTIONS = [command for command in COMMANDS if command != "inspect"]


def python_with(text):
    (code,) = [code for language, code in BLOCKS if language == "python" and text in code]
    return compile(code, "docs/commands.md", "exec")


def flags_of(command):
    """Each flag in its usage blocks, and whether it takes a value."""
    usage = " ".join(usage for usage in USAGES if usage.split()[1] == command)
    return {flag: bool(value) for flag, value in re.findall(r"(--[a-z-]+)( \w)?", usage)}


def is_paragraphs(written, pictures):
    whole = all(isinstance(own, list) and own for own in written)
    return whole and len(written) == pictures and all(isinstance(s, str) for s in written[0])


def test_the_manual_shows_every_command():
    released = "bench describe extract fetch init inspect run score tally train".split()
    assert set(released) <= set(COMMANDS)
    assert flags_of("init") == {"--student": False, "--install-from": True}
    assert flags_of("train")["--init-from"]


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_every_flag_that_it_is_shown_with(cli, command):
    words = [word for flag, valued in flags_of(command).items() for word in [flag, *["1"] * valued]]
    done = cli(command, *words, "--help")  # the line is parsed first, and nothing runs
    assert done.returncode == 0, done.stderr
    assert "usage" in done.stdout.lower()


@pytest.mark.parametrize("command", FUNCTIONS)
def test_each_flag_is_a_keyword_of_the_public_function(command):
    assert command in paragen_lite.__all__
    for flag in flags_of(command).keys() - {"--json"}:
        name = "read_dataset" if (command, flag) == ("extract", "--regions") else command
        keyword = flag.removeprefix("--").replace("-", "_")
        inspect.signature(getattr(paragen_lite, name)).bind_partial(**{keyword: None})


def test_the_call_of_describe_fits_its_signature(monkeypatch, capsys):
    """To run it would download a gigabyte of encoders."""
    describe = create_autospec(paragen_lite.describe, return_value=[{"caption": "A dog."}])
    monkeypatch.setattr(paragen_lite, "describe", describe)
    exec(python_with("paragen_lite.describe("), {})
    assert capsys.readouterr().out == "A dog.\n"


def extract_few(extract, dataset):
    """Only the pictures that smoke trains on. All 2,600 would take ten seconds."""
    few = (*dataset.split("train")[:48], *dataset.split("val")[:8])
    return extract(replace(dataset, examples=few), profile="smoke")


@pytest.fixture(scope="module")
def shown(tmp_path_factory):
    """The names that "With models of your own" leaves, and under "printed" what it printed."""
    printed = []
    names = {"paragen_lite": paragen_lite, "print": lambda *values: printed.append(values)}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("manual"))
        patch.setattr(paragen_lite, "train", partial(paragen_lite.train, profile="smoke"))
        patch.setattr(paragen_lite, "extract", partial(extract_few, paragen_lite.extract))
        exec(python_with("paragen_lite.train("), names)
    return names | {"printed": printed}


def test_models_of_your_own_print_what_the_manual_says(shown):
    (boxes, phrases), (three,), (on_topics,), (paragraph,), (begun,) = shown["printed"]
    assert boxes.shape == (len(phrases), 4) and all(isinstance(p, str) for p in phrases)
    assert all(is_paragraphs(written, 1) for written in (three, on_topics, paragraph, begun))
    assert (len(three[0]), len(on_topics[0])) == (3, 2)
    assert begun[0][0] == "There is a kite on the left."


def test_the_members_that_the_comments_name_are_there(shown):
    dataset, example = shown["dataset"], shown["example"]
    assert dataset.sizes == {"train": 2000, "val": 200, "test": 400}
    assert len(dataset.examples) == 2600 and not dataset.skipped
    assert (example.id, example.split) == ("val-0000", "val")
    assert example.texts and all(isinstance(text, str) for text in example.texts)
    assert example.picture().mode == "RGB"
    found = shown["regions"][example]
    assert len(found.boxes) == len(found.scores) == len(found.features)
    assert found.boxes[0].tolist() == [0, 0, 1, 1]
    assert shown["features"].tolist() == found.features[:1].tolist()


@pytest.mark.parametrize("words", [0, 31])
def test_a_first_sentence_has_1_to_30_words(shown, words):
    with pytest.raises(paragen_lite.UserError, match="1 to 30"):
        shown["rtt"].write(shown["regions"], [shown["example"]], first_sentence="kite " * words)


def test_a_word_that_the_model_does_not_know_is_passed_over_with_a_warning(shown, caplog):
    write = partial(shown["rtt"].write, shown["regions"], [shown["example"]])
    assert write(first_sentence="A zeppelin.")[0][0] == "A zeppelin."
    assert "zeppelin" in caplog.text
