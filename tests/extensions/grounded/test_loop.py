"""The grounded loop, with a VLM that answers from a script and a detector that is told its boxes."""

import json

import pytest
from PIL import Image

import paragen_lite
from paragen_lite import UserError
from paragen_lite.api.vlms import VlmDescriber
from paragen_lite.extensions.grounded import model, wording
from paragen_lite.extensions.grounded.things import WHOLE, Detection, group, place
from paragen_lite.extensions.grounded.video import describe_frames

PHOTO = Image.new("RGB", (200, 100))
LEFT, RIGHT, TINY = (0.0, 0.3, 0.2, 0.6), (0.7, 0.3, 0.9, 0.6), (0.5, 0.0, 0.55, 0.05)
CAPTION = "A woman is walking down a street."


class Scripted:
    """`says` has the answer that follows each start, and `odds` the log-odds for parts of questions."""

    blank = "blank"

    def __init__(self, says=(), odds=(), blind=()):
        self.says, self.odds = {"": CAPTION, "A": CAPTION[1:], **dict(says)}, dict(odds)
        self.blind, self.seen = dict(blind), []

    def see(self, picture):
        self.seen.append(picture.size)
        return picture

    def answer(self, asks, most_tokens, stop=None):
        scripts = (self.blind if ask.view is self.blank else self.says for ask in asks)
        return [
            a.start + own.get(a.start, " not clear.") for a, own in zip(asks, scripts, strict=True)
        ]

    def log_odds(self, asks):
        return [next((v for k, v in self.odds.items() if k in ask.question), 5) for ask in asks]


@pytest.fixture(autouse=True)
def _told_boxes(monkeypatch):
    monkeypatch.setattr(model, "detect", lambda found, picture: [Detection(*own) for own in found])


def write(found, first=None, **script):
    return [own[:2] for own in model.Grounded(Scripted(**script), found).write(PHOTO, first)]


STREET = [("person", 0.99, LEFT), ("truck", 0.99, RIGHT)]
SAYS = {"The person is wearing": " a red coat.", "The truck is": " white and has a ladder."}


def test_the_caption_the_regions_what_is_left_and_the_setting_each_with_its_box():
    says = SAYS | {"The sky is": " cloudy."}
    assert write([*STREET, ("kite", 0.95, TINY)], says=says) == [
        (CAPTION, WHOLE),
        ("The woman on the left is wearing a red coat.", LEFT),
        ("On the right is a white truck with a ladder.", RIGHT),
        ("There is also a kite at the top.", TINY),
        ("The sky is cloudy.", WHOLE),
    ]


@pytest.mark.parametrize(
    "script",
    [
        {"odds": {"has a ladder. Is that true": -1}},  # the check of the sentence
        {"blind": {"The truck is": " white with a ladder."}},  # said without looking
        {"says": SAYS | {"The truck is": " a vehicle that carries goods."}},  # a definition
        {"says": SAYS | {"The truck is": " white and has a dog."}, "odds": {"dog. Is that": 2}},  # unseen
    ],
)  # fmt: skip
def test_a_sentence_that_fails_leaves_only_what_the_box_knows(script):
    assert write(STREET, **{"says": SAYS} | script)[2:] == [("There is also a truck on the right.", RIGHT)]  # fmt: skip


def test_a_sentence_that_is_cut_down_to_its_start_is_dropped():
    assert write([], says={"The sky is": " visible in the background."}) == [(CAPTION, WHOLE)]


def test_with_no_caption_the_paragraph_does_not_open_with_also():
    written = write([("kite", 0.95, TINY)], says={"": "", "A": ""})
    assert written == [("There is a kite at the top.", TINY)]


def test_a_doubted_detail_is_cut():
    assert write(STREET, says=SAYS, odds={"Is there a ladder": -2})[2][0] == "On the right is a white truck."  # fmt: skip


@pytest.mark.parametrize(("score", "odds", "told"), [(0.99, 0, True), (0.99, -3, False), (0.6, 0, False), (0.6, 3, True), (0.4, 9, False)])  # fmt: skip
def test_the_two_networks_must_agree_on_a_thing(score, odds, told):
    written = write([("kite", score, TINY)], odds={"Is there a kite": odds})
    assert any("kite" in text for text, _ in written) == told


def test_it_stops_when_nothing_is_new_and_asks_of_no_sky_that_does_not_show():
    says = {"In the background, there": " is a street.", "The sky is": " blue."}
    assert write(STREET[:1], says=says, odds={"sky visible": -4}) == [(CAPTION, WHOLE)]


def test_with_no_known_object_it_tells_the_foreground():
    says = {"In the foreground, there": " is a pagoda in the center of the image."}
    assert write([], says=says)[1:] == [("In the foreground, there is a pagoda.", WHOLE)]


def test_of_two_captions_the_surer_opens_and_a_long_one_is_cut():
    says = {"A": " tram climbs a steep hill in the rain past old houses with red slate roofs."}
    (opening,) = write([], says=says, odds={"walking down a street. Is": 1})
    assert opening[0] == "A tram climbs a steep hill in the rain past old houses."


def test_a_first_sentence_stays_as_typed_and_counts_as_told():
    written = write(STREET[1:], "look: a WHITE truck with a ladder", says=SAYS)
    assert written == [("look: a WHITE truck with a ladder", WHOLE)]


def test_a_crowded_photo_costs_two_crops():
    vlm = Scripted()
    found = [(name, 0.99, LEFT) for name in ("cup", "vase", "clock", "bowl", "book")]
    model.Grounded(vlm, found).write(PHOTO)
    assert len(vlm.seen) == 3 and vlm.seen[0] == PHOTO.size != vlm.seen[1]


@pytest.mark.parametrize(("scores", "count"), [([0.6], "a"), ([0.99, 0.6], "a"), ([0.99] * 2, "two"), ([0.99, 0.99, 0.6], "some"), ([0.99] * 5, "several")])  # fmt: skip
def test_a_number_is_given_only_where_the_boxes_leave_no_doubt(scores, count):
    assert group([Detection("dog", score, LEFT) for score in scores])[0].how_many == count


def test_places():
    boxes = LEFT, RIGHT, TINY, (0.8, 0.8, 1, 1), (0.4, 0.4, 0.6, 0.6), WHOLE
    expected = ["on the left", "on the right", "at the top", "at the bottom right", "in the middle", ""]  # fmt: skip
    assert list(map(place, boxes)) == expected


@pytest.mark.parametrize(
    ("answer", "sentence"),
    [
        ("In this image we can see two tents.", "Two tents."),
        ("The lake is calm, which suggests a windless day.", "The lake is calm."),
        ('A shop has a sign that says "OPEN".', "A shop has a sign."),
        ("There is a lamp on the left side of the image.", "There is a lamp."),
        (
            "A shed with a rake, a spade, a hose, and a very",
            "A shed with a rake, a spade and a hose.",
        ),
        ("A door is hanging from it.", "A door is hanging from it."),
        ("The ground is not visible.", ""),
        ("", ""),
    ],
)
def test_what_is_cut_from_an_answer(answer, sentence):
    assert wording.tidy(answer) == sentence


@pytest.mark.parametrize(("caption", "whole"), [("Two tents by a lake.", False), ("A red tram drives past.", True), ("A few tents.", False), ("Tents are up.", True)])  # fmt: skip
def test_a_caption_without_a_verb_gets_one(caption, whole):
    assert wording.with_verb(caption).startswith("This photo shows") != whole


def test_a_video_is_told_by_the_frame_that_the_others_agree_with():
    captions = {1: "A torch glows.", 2: "A chef stirs soup.", 3: "A chef stirs soup in a pot."}

    class ByFrame(Scripted):
        def answer(self, asks, most_tokens, stop=None):
            return [captions[ask.view.width] if ask.start in ("", "A") else "" for ask in asks]

    frames = {width - 0.5: Image.new("RGB", (width, 9)) for width in captions}
    told = describe_frames(model.Grounded(ByFrame(), []), frames)
    assert told == [(captions[2], WHOLE, 1.5), ("Earlier, a torch glows.", WHOLE, 0.5)]


@pytest.fixture
def scripted(monkeypatch):
    vlm = Scripted(SAYS)
    monkeypatch.setattr(VlmDescriber, "vlm", vlm)
    monkeypatch.setattr(VlmDescriber, "grounded", model.Grounded(vlm, STREET))
    return vlm


def test_it_is_the_default_of_describe(scripted, photos, tmp_path, caplog):
    good, bad = photos("a.jpg", "b.jpg")
    bad.write_text("no photo")
    (result,) = json.loads(json.dumps(paragen_lite.describe(good.parent, sentences=2)))
    assert result["sentences"] == [
        {"text": CAPTION, "box": [0, 0, 1, 1]},
        {"text": "The woman on the left is wearing a red coat.", "box": list(LEFT)},
    ]
    assert result["caption"] == " ".join(own["text"] for own in result["sentences"])
    assert "b.jpg" in caplog.text
    paragen_lite.describe(good, figure=tmp_path / "boxes.svg")
    assert "white truck" in (tmp_path / "boxes.svg").read_text()


def test_the_plain_model_has_no_boxes_and_no_unfinished_sentence(scripted, photos):
    scripted.says[""] = "A street.\n\n### **Objects:**\n1. It is **wet**. A man in a"
    (result,) = paragen_lite.describe(photos("a.jpg"), model="VLM")
    assert result["sentences"] == [
        {"text": own, "box": None} for own in ("A street.", "It is wet.")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sentences": 0}, "--sentences is 0"),
        ({"first_sentence": "..."}, "has 0 words"),
        ({"model": "grounded", "topics": [1]}, "takes no --topics"),
        ({"model": "vlm", "figure": "f.png"}, "vlm has none"),
        ({"figure": "f.gif"}, "ends in .png"),
    ],
)
def test_mistakes_are_named_before_any_work(scripted, photos, options, message):
    with pytest.raises(UserError, match=message):
        paragen_lite.describe(photos("a.jpg"), **options)
    assert not scripted.seen
