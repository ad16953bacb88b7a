"""LDA topics with one sentence a document (TOMS section 3.3), by gensim."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float

from paragen_lite.errors import UserError
from paragen_lite.text import MARKERS, STOP_WORDS, Vocabulary, split_words


@dataclass(frozen=True)
class TopicConfig:
    topics: int  # K
    passes: int = 10
    alpha: float = 0.1  # small: a sentence is about few topics
    online: bool = True  # update after every 2,000 sentences; else once a pass, which is slower
    seed: int = 0


@dataclass(frozen=True)
class Topics:
    words: list[str]
    word_counts: Float[np.ndarray, "topics words"]  # expected uses in each topic, plus the prior
    training_shares: Float[np.ndarray, "sentences topics"]  # p(z | d), inferred once
    config: TopicConfig

    @property
    def word_probabilities(self) -> Float[np.ndarray, "topics words"]:
        """p(w | z), the φ of Eq. 3."""
        return self.word_counts / self.word_counts.sum(1, keepdims=True)

    def top_words(self, count: int) -> list[dict[str, float]]:
        """For each topic, its likeliest words and their probabilities, in order."""
        return [
            {self.words[at]: float(row[at]) for at in np.argsort(-row, kind="stable")[:count]}
            for row in self.word_probabilities
        ]

    def infer(self, sentences: Sequence[str]) -> Float[np.ndarray, "sentences topics"]:
        """p(z | d) of any sentences, each unaffected by the others."""
        lda = _untrained(self.words, self.config)
        lda.state.sstats = self.word_counts - lda.eta
        lda.sync_state()
        shares = []
        for bag in _bags(sentences, self.words):
            lda.random_state.seed(0)  # inference starts from a random guess
            (weights,), _ = lda.inference([bag])
            shares.append(weights / weights.sum())
        return np.array(shares)

    def coherence(self, sentences: Sequence[str], top: int = 8) -> float:
        """Mean NPMI of pairs of top words: 1 if they always share a sentence, -1 if never."""
        texts = [split_words(sentence) for sentence in sentences]
        dictionary = _gensim().corpora.Dictionary(texts)
        # A word that none of these sentences has gives no evidence either way.
        lists = [[w for w in words if w in dictionary.token2id] for words in self.top_words(top)]
        model = _gensim().models.CoherenceModel(
            topics=[words for words in lists if len(words) > 1],
            texts=texts,
            dictionary=dictionary,
            coherence="c_npmi",
            window_size=max(map(len, texts)),  # the whole sentence
            processes=1,
        )
        return float(model.get_coherence())


def _gensim() -> Any:
    """Imported late: training and the benchmark need only the config."""
    import gensim

    return gensim


def _untrained(words: Sequence[str], config: TopicConfig) -> Any:
    return _gensim().models.LdaModel(
        id2word=dict(enumerate(words)),
        num_topics=config.topics,
        alpha=config.alpha,
        random_state=config.seed,
        update_every=int(config.online),
        eval_every=None,
        dtype=np.float64,  # float32 underflows with many topics
    )


def _bags(sentences: Sequence[str], words: Sequence[str]) -> list[list[tuple[int, int]]]:
    dictionary = _gensim().corpora.Dictionary()
    dictionary.token2id = {word: number for number, word in enumerate(words)}
    return [dictionary.doc2bow(split_words(sentence)) for sentence in sentences]


def topic_words(vocabulary: Vocabulary) -> list[str]:
    """The words that a topic can have."""
    words = [word for word in vocabulary.words if word not in STOP_WORDS and word not in MARKERS]
    if not words:
        raise UserError("The training texts repeat too few words to find topics. Add more texts.")
    return words


def fit_topics(sentences: Sequence[str], vocabulary: Vocabulary, config: TopicConfig) -> Topics:
    """The same sentences and config give the same topics."""
    words = topic_words(vocabulary)
    lda, bags = _untrained(words, config), _bags(sentences, words)
    # Online LDA learns most from its first chunks, which must not all be of a few pictures.
    order = np.random.default_rng(config.seed).permutation(len(bags))
    lda.update([bags[number] for number in order], passes=config.passes)
    counts = lda.state.get_lambda()
    shares = Topics(words, counts, np.empty(0), config).infer(sentences)
    return Topics(words, counts, shares.astype(np.float32), config)
