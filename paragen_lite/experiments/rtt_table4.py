"""RTT-GAN's Table 4: what a paragraph about a video gains from its frames, and from motion."""

from collections.abc import Sequence

from paragen_lite.data.clips.world import Clip
from paragen_lite.data.records import Example
from paragen_lite.experiments.rtt_scores import Written, whole_scores
from paragen_lite.experiments.rtt_variants import Writers, trained_writers
from paragen_lite.experiments.tables import Results
from paragen_lite.experiments.video_material import VideoMaterial
from paragen_lite.metrics.events import event_scores

MIDDLE, FRAMES, POOLED, H_RNN, BY_SECOND = TABLE4 = (
    "Middle frame",
    "All frames, no motion",
    "Pooled motion",
    "h-RNN style",
    "Motion for each second",
)
DIFFERENCES = [
    (FRAMES, MIDDLE),
    (POOLED, FRAMES),
    (BY_SECOND, POOLED),
    (POOLED, H_RNN),
    (BY_SECOND, H_RNN),
]


def video_rows(material: VideoMaterial) -> Sequence[str]:
    """Those that can be trained. The last is the one that is told most of a video."""
    return TABLE4 if material.motion else (MIDDLE, FRAMES)


def train_table4(material: VideoMaterial, seeds: Sequence[int]) -> Writers:
    return trained_writers(material, video_rows(material), seeds)


def rtt_table4(written: Written, examples: Sequence[Example]) -> Results:
    """Of drawn clips, also the truth of what is told, and its order."""
    results = whole_scores(written, examples)
    clips = [example.source for example in examples if isinstance(example.source, Clip)]
    if not clips:
        return results
    return {
        row: {**results[row], **event_scores([" ".join(own) for own in paragraphs], clips)}
        for row, paragraphs in written.items()
    }
