"""The generator's sizes, its ablations, and our additions to it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GeneratorSettings:
    """The defaults are the paper's (section 3.4), with none of our additions."""

    regions: int = 50
    region: int = 4096  # this and the next four are widths
    embed: int = 512
    paragraph: int = 512
    sentence: int = 1024
    word: int = 512
    visual_attention: bool = True
    phrase_attention: bool = True
    region_dropout: float = 0.0
    word_dropout: float = 0.0
    shortcuts: bool = False  # h^P also enters the sentence RNN, and f^l the output layer
    tagged_phrases: bool = False  # a phrase's words carry their region's v_j
    fatigue: bool = False  # a word grows less likely for having been said, by a learned amount
    guidance: float = 0.0  # the weight of `guidance_loss`
