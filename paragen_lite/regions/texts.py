"""Many texts in the extractor's space: cached in parts, so that a stopped job goes on."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import torch
from jaxtyping import Float
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import normalize
from tqdm import tqdm

from paragen_lite.cache import cached, digest
from paragen_lite.regions.extraction import Extractor

_PART, _BATCH, _FILE = 1024, 16, "texts.safetensors"


def embed_texts(
    extractor: Extractor, texts: Sequence[str], bfloat16: bool = False
) -> Float[Tensor, "texts width"]:
    """Each of length 1. Where the processor has `bfloat16`, it is three times as fast."""

    def embed(part: Sequence[str], folder: Path) -> None:
        with torch.autocast("cpu", torch.bfloat16, enabled=bfloat16):
            starts = range(0, len(part), _BATCH)
            found = torch.cat([extractor.embed_phrases(part[at : at + _BATCH]) for at in starts])
        save_file({"embeddings": normalize(found.float()).half()}, folder / _FILE)

    found = []
    with tqdm(desc="texts", total=len(texts), delay=1) as bar:
        for part in (list(texts[at : at + _PART]) for at in range(0, len(texts), _PART)):
            key = digest(part, extractor.settings, bfloat16)
            found.append(
                load_file(cached("embeddings", key, partial(embed, part)) / _FILE)["embeddings"]
            )
            bar.update(len(part))
    return torch.cat(found).float()
