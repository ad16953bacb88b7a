import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
from PIL import Image

from paragen_lite import UserError, tally
from paragen_lite.metrics.votes import Question, make_ballot

MODELS = ("Alpha", "Beta", "Gamma")
MARKUP = "</script><script>document.title = 'ran'</script> & <b>{{ 7 * 7 }}</b>"


def questions(count):
    picture = Image.new("RGB", (800, 400), "teal")
    return [
        Question(
            f"p{n // 2}",
            picture,
            f"Start {n}.",
            {m: f"Text {k} of {n}." for k, m in enumerate(MODELS)},
        )
        for n in range(count)
    ]


@pytest.fixture
def key(tmp_path):
    (tmp_path / "key.json").write_text(make_ballot(questions(20))[1])
    return tmp_path / "key.json"


def vote(key, voter, choose, name=None, **changes):
    """`choose` gives a model for a question's number and picture, or None."""
    stored = json.loads(key.read_text())
    picks = {n: (q, choose(n, q["picture"])) for n, q in enumerate(stored["questions"], 1)}
    choices = {n: q["options"].index([model]) + 1 for n, (q, model) in picks.items() if model}
    votes = {
        "format": 1,
        "ballot": stored["ballot"],
        "voter": voter,
        "saved": "2026-01",
        "choices": choices,
    }
    path = key.with_name(f"{name or voter}.json")
    path.write_text(json.dumps(votes | changes))
    return path


def shares(counted):
    return {row["model"]: row["share"] for row in counted["models"]}


def test_the_page_is_blind_shuffled_and_the_same_each_time():
    page, key = make_ballot(questions(90))
    assert not any(word in page for word in (*MODELS, "http", 'p44"'))
    firsts = Counter(question["options"][0][0] for question in json.loads(key)["questions"])
    assert min(firsts[model] for model in MODELS) > 18
    assert (page, key) == make_ballot(questions(90))


def test_a_text_stays_text():
    page, _ = make_ballot([Question("p", Image.new("L", (9, 9)), MARKUP, {"A": MARKUP, "B": "b"})])
    assert page.count("<script>") == 1 and page.count("{{ 7 * 7 }}") == 2


def test_models_that_wrote_the_same_share_a_vote(tmp_path):
    tied = Question("p", Image.new("L", (9, 9)), "Start.", dict(zip(MODELS, "xxy", strict=True)))
    agreed = Question("q", tied.picture, "Start.", dict.fromkeys(MODELS, "x"))
    (key := tmp_path / "key.json").write_text(make_ballot([tied, agreed])[1])
    (question,) = json.loads(key.read_text())["questions"]
    choice = question["options"].index(["Alpha", "Beta"]) + 1
    counted = tally(key, vote(key, "v", lambda *_: None, choices={"1": choice}))
    assert shares(counted) == {"Alpha": 50, "Beta": 50, "Gamma": 0}
    assert counted["models"][0]["low"] is None


def test_shares_by_hand_with_a_voter_who_stops_early_and_one_who_saves_twice(key):
    vote(key, "a", lambda n, _: "Gamma", name="a (1)", saved="2025-12")
    vote(key, "a", lambda n, _: "Alpha" if n <= 15 else "Beta", replaces=["2025-12"])
    vote(key, "b", lambda n, _: "Beta" if n <= 5 else None, name="B.VOTES")
    counted = tally(key, key.parent)
    assert (counted["voters"], counted["votes"], counted["skipped"]) == (2, 25, [])
    assert shares(counted) == {"Alpha": 60, "Beta": 40, "Gamma": 0}
    assert "a (1).json is repeated or corrected" in counted["passed_over"][0]


def test_every_file_is_counted_or_named_also_where_two_people_had_one_number(key):
    vote(key, "a", lambda *_: "Alpha", name="first person", saved="2026-01")
    vote(key, "a", lambda n, _: "Beta" if n <= 5 else None, name="begun", saved="2026-02")
    last = vote(key, "a", lambda *_: "Beta", saved="2026-03")
    shutil.copy(last, key.with_name("twin.json"))
    vote(key, "b", lambda *_: "Gamma").rename(key.with_name("mailed.json.txt"))
    vote(key, "c", lambda *_: "Gamma", name=".hidden")
    for name in ("._a.json", "notes.txt", "late.zip"):
        key.with_name(name).write_text("other")
    counted = tally(key, [key.parent, last])
    assert (counted["voters"], counted["votes"]) == (3, 60)
    named = {
        kind: {Path(re.split(" is | has ", why)[0]).name for why in counted[kind]}
        for kind in ("skipped", "passed_over")
    }
    assert named["skipped"] == {"first person.json", "late.zip"}
    assert named["passed_over"] == {"begun.json", "twin.json", "._a.json", "notes.txt"}


@pytest.mark.parametrize("follows", ["voter", "picture"])
def test_votes_that_follow_the_voter_or_the_picture_count_as_ten_and_not_200(key, follows):
    for voter in range(10):
        vote(
            key,
            str(voter),
            lambda _, p, v=voter: MODELS[(v if follows == "voter" else int(p[1])) % 2],
        )
    alpha = tally(key, key.parent)["models"][0]
    assert (alpha["low"], alpha["share"], alpha["high"]) == pytest.approx((20, 50, 80), abs=1)


@pytest.mark.parametrize(
    ("change", "why"),
    [
        ({"ballot": "other"}, "another ballot"),
        ({"choices": {"1": 4}}, "no option 4"),
        ({"choices": {"1": 0}}, "no option 0"),
        ({"choices": {"21": 1}}, "question 21"),
        ({"choices": {"1": [1]}}, "wrong type"),
        ({"choices": {}}, "holds no vote"),
        ({"format": 2}, "newer"),
    ],
)
def test_a_bad_file_is_named_and_loses_no_other(key, change, why):
    vote(key, "good", lambda *_: "Beta")
    vote(key, "bad", lambda *_: "Alpha", **change)
    counted = tally(key, key.parent)
    (reason,) = counted["skipped"]
    assert "bad.json" in reason and why in reason and shares(counted)["Beta"] == 100


def test_no_votes_and_a_swapped_key_are_refused(key):
    with pytest.raises(UserError, match="no votes to count"):
        tally(key, key.parent)
    with pytest.raises(UserError, match="Name ballot_key.json first"):
        tally(vote(key, "a", lambda *_: "Beta"), key)


def test_the_command_prints_what_it_could_count_and_fails_for_the_rest(cli, key):
    for voter in "ab":
        vote(key, voter, lambda *_: "Beta")
    done = cli("tally", key, "a.json", "b.json", "missing.json")
    assert "100.0%  (95% interval 100.0 to 100.0)" in done.stdout
    assert done.returncode == 1 and "missing.json cannot be read" in done.stderr


@pytest.fixture
def browser(tmp_path):
    if not (driver := shutil.which("chromedriver")):
        pytest.skip("needs Chromium and chromedriver")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    flags = ["--headless", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    if hasattr(os, "geteuid") and os.geteuid() == 0:  # Chromium's sandbox refuses root
        flags.append("--no-sandbox")
    for flag in flags:
        options.add_argument(flag)
    options.add_experimental_option(
        "prefs", {"download.default_directory": str(tmp_path / "votes")}
    )
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as chrome:
        yield chrome


class Booth:
    """A ballot of four questions, open in a browser."""

    def __init__(self, browser, folder):
        first, *rest = questions(4)
        page, key = make_ballot([Question("p0", first.picture, MARKUP, first.endings), *rest])
        (folder / "ballot.html").write_text(page)
        (folder / "key.json").write_text(key)
        self.browser, self.folder, self.ballot = browser, folder, json.loads(key)["ballot"]
        self.open()

    def open(self):
        self.browser.get((self.folder / "ballot.html").as_uri())

    def click(self, element):
        self.browser.execute_script("arguments[0].scrollIntoView()", element)
        element.click()

    def choose(self, model, count):
        path = f"//label[contains(., 'Text {MODELS.index(model)}')]"
        for option in self.browser.find_elements("xpath", path)[:count]:
            self.click(option)

    def press(self, button):
        self.click(self.browser.find_element("xpath", f"//button[. = '{button}']"))

    def checked(self):
        return len(self.browser.find_elements("css selector", "input:checked"))

    def count(self, files):
        from selenium.webdriver.support.wait import WebDriverWait

        wait = WebDriverWait(self.browser, 60, 0.05)
        wait.until(lambda _: len([*self.folder.glob("votes/*.json")]) == files)
        counted = tally(self.folder / "key.json", self.folder / "votes")
        assert not counted["skipped"]
        return counted["voters"], [
            round(s * counted["votes"] / 100) for s in shares(counted).values()
        ]


def test_people_who_share_a_browser_are_each_counted_once(browser, tmp_path):
    booth = Booth(browser, tmp_path)
    assert MARKUP in browser.find_element("tag name", "form").text and browser.title != "ran"
    assert not browser.find_element("id", "save").is_enabled()
    booth.choose("Gamma", 4)
    browser.refresh()
    assert booth.checked() == 4
    booth.press("Save my votes")
    booth.choose("Alpha", 2)  # the next person, though nobody pressed "Next voter"
    booth.press("Save my votes")
    assert booth.count(2) == (2, [2, 0, 4])

    booth.click(browser.find_element("tag name", "summary"))
    booth.press("These are mine: go on")
    booth.choose("Beta", 1)
    booth.press("Next voter")  # without saving
    browser.switch_to.alert.accept()
    assert booth.count(3) == (2, [1, 1, 4]) and booth.checked() == 0


def test_a_second_tab_and_an_earlier_page_lose_no_answer(browser, tmp_path):
    booth, first = Booth(browser, tmp_path), browser.current_window_handle
    booth.choose("Beta", 2)
    browser.switch_to.new_window("tab")
    booth.open()
    second = browser.current_window_handle
    browser.switch_to.window(first)
    booth.choose("Beta", 4)
    browser.switch_to.window(second)
    booth.choose("Alpha", 1)
    browser.close()  # with its answer not saved
    browser.switch_to.window(first)
    earlier = {"format": 1, "ballot": booth.ballot, "voter": "old", "choices": {"1": 1, "2": 1}}
    browser.execute_script("localStorage.setItem(...arguments)", booth.ballot, json.dumps(earlier))
    browser.refresh()
    assert booth.checked() == 4
    for button in ("Save my votes", "Save", "Save"):
        booth.press(button)
    voters, votes = booth.count(3)
    assert (voters, sum(votes)) == (3, 7) and votes[0] >= 1 and votes[1] >= 4
