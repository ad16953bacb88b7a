import pytest
import torch

from paragen_lite.batches import MAX_WORDS, pad_sentences, shuffled_batches
from paragen_lite.regions.phrases import noun_phrases
from paragen_lite.text import (
    END,
    MARKERS,
    PAD,
    START,
    UNKNOWN,
    Vocabulary,
    join_words,
    split_sentences,
    split_words,
)


@pytest.mark.parametrize(
    "sentences",
    [
        ["Mr. Smith is 3.5 m away.", "He waves"],
        ["a plain room.", "no furniture!", "why?"],
        ['It says "Stop."', "A car waits."],
        ["A dog runs ."],
        ["It came first.", "St. Paul's is behind."],
    ],
)
def test_sentences_end_where_a_reader_would_end_them(sentences):
    assert split_sentences(" ".join(sentences)) == sentences


def test_a_forgotten_space_and_stray_stops_make_no_difference():
    assert split_sentences("A red door.The wall is blue. . .") == [
        "A red door.",
        "The wall is blue.",
    ]


@pytest.mark.parametrize("text", ["The Dog’s T-shirt, café!", "the dog 's t-shirt cafe\u0301 ."])
def test_words_do_not_depend_on_how_they_were_typed(text):
    assert split_words(text) == ["the", "dog", "'s", "t-shirt", "café"]


@pytest.mark.parametrize(
    "words",
    [
        "एक कुत्ता दौड़ रहा है",
        "ஒரு நாய் ஓடுகிறது",
        "สุนัข วิ่ง ใน น้ำ",
        "ಒಂದು ನಾಯಿ",
        "كَلْبٌ يركض",
        "سگ می\u200cدود",
        "ශ්\u200dරී ලංකා",
        "3 只 狗 和 iphone 12",
        "犬 が コーヒー カップ を 見 る",
    ],
)
def test_words_of_any_script_stay_whole_and_are_read_back(words):
    assert split_words(f"{words}।") == words.split()
    sentence = join_words(words.split())
    assert split_words(sentence) == words.split()
    assert split_sentences(f"{sentence} {sentence}") == [sentence] * 2


def test_chinese_is_read_by_character_and_written_without_spaces():
    assert split_words("两只狗，在跑。") == list("两只狗在跑")
    assert join_words(list("两只狗在跑")) == "两只狗在跑。"


@pytest.mark.parametrize("gap", ["", " "])
@pytest.mark.parametrize(
    "sentences",
    [
        ["कुत्ता दौड़ता है।", "वह खुश है॥", "बस"],
        ["狗在跑。", "真快！！", "猫呢？", "牌子写着“停。”", "有3.5米.", "很高"],
        ["「止まれ。」と書いてある。", "犬がいる｡", "猫もいる"],
        ["یہ کتا ہے۔", "کیا وہ خوش ہے؟", "ہاں"],
        ["ውሻ ይሮጣል።", "Շունը վազում է։", "ឆ្កែរត់។", "ခွေး။", "end"],
    ],
)
def test_each_scripts_own_stop_ends_a_sentence(sentences, gap):
    assert split_sentences(gap.join(sentences)) == sentences


def test_each_word_that_the_english_tagger_cannot_read_is_a_phrase():
    words = "एक काला कुत्ता घास पर है".split()
    assert noun_phrases(" ".join(words)) == set(words)


def test_vocabulary_orders_by_count_and_drops_rare_words():
    vocabulary = Vocabulary.build(["b a c", "a b a"], least_count=2)
    assert vocabulary.words == [*MARKERS, "a", "b"]
    assert vocabulary.encode("B, c.") == [5, UNKNOWN]
    assert vocabulary.decode([START, 4, 5, END, PAD]) == "A b."


def test_a_long_sentence_is_cut_but_still_ends():
    short, long = pad_sentences([[7], [8] * 99]).tolist()
    assert short[:4] == [START, 7, END, PAD]
    assert long == [START, *[8] * MAX_WORDS, END]


def test_batches_hold_every_row_once_with_little_padding():
    lengths = torch.randint(3, 30, (1001,))
    batches = shuffled_batches(lengths, 16)
    assert sorted(torch.cat(batches).tolist()) == list(range(1001))
    assert len(batches) == 63
    assert sum(len(b) * lengths[b].max() for b in batches) < 1.2 * lengths.sum()
