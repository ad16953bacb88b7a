"""The paragraph models by name: what each has, and what it lacks."""

from dataclasses import dataclass, replace
from typing import Literal

from paragen_lite.rtt_gan.writer import ParagraphWriter


@dataclass(frozen=True)
class Variant:
    setting: str = "fully"
    critics: tuple[str, ...] = ("sentence", "topic")
    paper_recipe: bool = False
    visual_attention: bool = True
    phrase_attention: bool = True
    additions: bool = True  # ours, to the generator of the paper
    fatigue: bool = True  # False takes this one addition out of the last stage
    flat: bool = False
    regions: int | None = None  # of the paper's 50; None: as many as the profile has
    every_second: bool = False  # of a video, and not only its middle frame
    motion: Literal["pooled", "by second"] | None = None
    h_rnn: bool = False


_PLAIN = Variant(critics=(), additions=False)
VARIANTS = {
    "Image-Flat": replace(_PLAIN, flat=True),
    "Regions-Hierarchical": replace(_PLAIN, visual_attention=False, phrase_attention=False),
    "Visual attention": replace(_PLAIN, phrase_attention=False),
    "Both attentions": _PLAIN,
    "Fully, no critics": Variant(critics=()),
    "Fully": Variant(),
    "Fully, no phrase attention": Variant(phrase_attention=False),
    "Fully, no attention": Variant(visual_attention=False, phrase_attention=False),
    **{f"Fully, {count} regions": Variant(regions=count) for count in (10, 20, 50)},
    "Semi, no critics": Variant("semi", critics=()),
    "Semi, no sentence critic": Variant("semi", critics=("topic",)),
    "Semi, no topic-transition critic": Variant("semi", critics=("sentence",)),
    "Semi, paper's recipe, no fatigue": Variant("semi", paper_recipe=True, fatigue=False),
    "Semi, paper's recipe": Variant("semi", paper_recipe=True),
    "Semi": Variant("semi"),
    "Semi + Fully": Variant("semi+fully"),
    "Text only": Variant("text-only"),
    "Middle frame": Variant(),
    "All frames, no motion": Variant(every_second=True),
    "Pooled motion": Variant(every_second=True, motion="pooled"),
    "h-RNN style": Variant(critics=(), every_second=True, motion="by second", h_rnn=True),
    "Motion for each second": Variant(every_second=True, motion="by second"),
}
SETTINGS = {
    "fully": "Fully",
    "semi": "Semi",
    "semi+fully": "Semi + Fully",
    "text-only": "Text only",
}
Writers = dict[tuple[str, int], ParagraphWriter]  # by name and seed


def scaled_regions(count: int, drawn: bool) -> int:
    """A drawn scene has few things, so it gets a fifth of the paper's number of regions."""
    return count // 5 if drawn else count
