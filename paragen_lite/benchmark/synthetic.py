"""Random tensors with the shapes of Flickr8k's captions and of the Stanford paragraphs."""

from collections.abc import Callable
from itertools import islice

import torch
from jaxtyping import Int
from torch import Tensor

from paragen_lite.batches import MAX_SENTENCES, MAX_WORDS, pad_paragraphs
from paragen_lite.rtt_gan.generator import Paragraphs
from paragen_lite.rtt_gan.inputs import PhrasedRegions
from paragen_lite.text import MARKERS, Vocabulary

FEATURES = 768  # as the region store has them for photos
CAPTION_VOCABULARY, CAPTION_WORDS = 2500, 11
PARAGRAPH_VOCABULARY, SENTENCE_WORDS, SENTENCES = 4500, 12, 5
_PHRASE_WORDS = 3

Text = list[list[int]]  # a paragraph, or a caption as a paragraph of one sentence


def vocabulary(size: int) -> Vocabulary:
    return Vocabulary([*MARKERS, *(f"w{number}" for number in range(len(MARKERS), size))])


def _lengths(count: int, mean: int, most: int, draw: Callable[[int], Tensor]) -> list[int]:
    """With exactly this mean, so that one example of it stands for all when work is counted."""
    lengths = draw(count).round().clamp(1, most).long()
    while missing := count * mean - int(lengths.sum()):
        chosen = torch.randperm(count)[: abs(missing)]
        lengths[chosen] = (lengths[chosen] + (1 if missing > 0 else -1)).clamp(1, most)
    return lengths.tolist()


def texts(count: int, sentences: int, words: int, size: int, alike: bool = False) -> list[Text]:
    """`sentences` and `words` are means. Unless all are `alike`, a few sentences are long."""
    counts, lengths = [sentences] * count, [words] * (count * sentences)
    if not alike:
        counts = _lengths(count, sentences, MAX_SENTENCES, lambda n: sentences + torch.randn(n))
        lengths = _lengths(
            sum(counts), words, MAX_WORDS, lambda n: words * (0.38 * torch.randn(n) - 0.07).exp()
        )
    written = (torch.randint(len(MARKERS), size, (length,)).tolist() for length in lengths)
    return [list(islice(written, own)) for own in counts]


def paragraphs(count: int, alike: bool = False) -> list[Text]:
    return texts(count, SENTENCES, SENTENCE_WORDS, PARAGRAPH_VOCABULARY, alike)


def padded(all_texts: list[Text], rows: Int[Tensor, "batch"]) -> Paragraphs:
    return pad_paragraphs([all_texts[row] for row in rows.tolist()])


def longest_sentences(all_texts: list[Text]) -> Int[Tensor, "texts"]:
    return torch.tensor([max(map(len, text)) for text in all_texts])


def regions(pictures: int, count: int) -> PhrasedRegions:
    """In half precision, as they come from the store."""
    corners = torch.rand(pictures, count, 2) / 2
    boxes = torch.cat([corners, corners + 0.4], 2)
    phrases = torch.randint(len(MARKERS), PARAGRAPH_VOCABULARY, (pictures, count, _PHRASE_WORDS))
    return PhrasedRegions(torch.randn(pictures, count, FEATURES).half(), boxes.half(), phrases)
