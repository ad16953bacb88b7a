from paragen_lite.toms.additions import ConsensusConfig, choose_by_consensus

SAMPLES = ["a dog runs", "a dog runs", "a dog jumps", "a dog sits"]


def choose(beams, **changes):
    config = ConsensusConfig(**{"references": 1, "length_offset": 0} | changes)
    split = [[sentence.split() for sentence in beam] for beam in beams]
    chosen = choose_by_consensus(split, [s.split() for s in SAMPLES], {"a"}, config)
    return [" ".join(words) for words in chosen]


def test_a_detail_that_no_sample_shares_loses():
    assert choose([["a blue dog runs", "a dog runs"]]) == ["a dog runs"]


def test_a_word_earns_no_more_often_than_samples_have_it():
    assert choose([["a a a", "a dog sits"]]) == ["a dog sits"]


def test_the_length_offset_lets_a_likely_word_in():
    beams = [["a dog", "a dog runs"]]  # 2 / 2 against 2.5 / 3, and then 2 / 5 against 2.5 / 6
    assert (choose(beams), choose(beams, length_offset=3)) == (["a dog"], ["a dog runs"])


def test_what_was_said_is_worth_less_and_no_sentence_comes_twice():
    beams = [["a dog runs"], ["a dog runs", "dog runs a", "a dog jumps"]]
    assert choose(beams, repeat_worth=1)[1] == "dog runs a"
    assert choose(beams, repeat_worth=0.4)[1] == "a dog jumps"
