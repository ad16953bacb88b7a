"""The generator's sizes, its ablations, and our additions to it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class VideoSettings:
    """Section 4.6: the regions of every second, and motion."""

    seconds: int  # of a longer video, so many are seen, evenly spread
    motion: Mapping[str, Any] | None = None  # its store's settings; None: no motion
    motion_by_second: bool = False  # each region has its own, beside the video's mean
    h_rnn: bool = False  # no plan attends; each word does, to the regions and not their phrases
    context: bool = False  # ours: a region knows of the seconds around it

    @property
    def pools_motion(self) -> bool:
        return bool(self.motion) and not self.h_rnn


@dataclass(frozen=True)
class BridgeSettings:
    """For a generator that learns from text alone: every region is a mean of these anchors."""

    paragraphs: int
    sentences: int
    width: int
    sharpness: float  # of the softmax, for each standard deviation of likeness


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
    video: VideoSettings | None = None  # `regions` then counts those of one second
    bridge: BridgeSettings | None = None

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "GeneratorSettings":
        kinds = {"video": VideoSettings, "bridge": BridgeSettings}
        parts = {name: kind(**stored[name]) for name, kind in kinds.items() if stored.get(name)}
        return cls(**{**stored, **parts})
