"""RTT-GAN's Table 4: what a paragraph about a video gains from its frames, and from motion."""

from collections.abc import Sequence

from joblib import Parallel, cpu_count, delayed
from joblib.externals.loky import get_reusable_executor

from paragen_lite.data.clips import Clip
from paragen_lite.data.records import Example
from paragen_lite.experiments.extractors import extract_videos
from paragen_lite.experiments.rtt_runs import trained_writers
from paragen_lite.experiments.rtt_scores import Written, whole_scores, write_all
from paragen_lite.experiments.rtt_variants import Writers
from paragen_lite.experiments.tables import Results
from paragen_lite.experiments.video_material import VideoMaterial
from paragen_lite.metrics.facts import event_scores
from paragen_lite.metrics.java import start_meteor
from paragen_lite.video.video_set import VideoSet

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


def prepare(material: VideoMaterial) -> VideoSet:
    """While one core trains the clips' motion network, another does what needs no motion."""
    if material.dataset.drawn and material.profile == "lite" and cpu_count() > 1:
        still = delayed(trained_writers)(material.without_motion(), [MIDDLE], [0])
        Parallel(2)([delayed(_extract)(material), still])
        get_reusable_executor(reuse=True).shutdown()  # its idle workers would hold a gigabyte
    return material.regions


def _extract(material: VideoMaterial) -> None:
    extract_videos(material.dataset, material.profile, material.motion)


def write_table4(writers: Writers, material: VideoMaterial, videos: Sequence[Example]) -> Written:
    start_meteor()
    return write_all(writers, material.regions, videos)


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
