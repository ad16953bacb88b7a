"""Opening a trained model, and a paragraph for each of the user's own photos and videos."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from paragen_lite.batches import MAX_SENTENCES
from paragen_lite.cache import atomic
from paragen_lite.captioners.paragraphs import (
    FlatCaptioner,
    ParagraphCaptioner,
    check_first_sentence,
)
from paragen_lite.captioners.sentences import SentenceCaptioner
from paragen_lite.data.media import find_media
from paragen_lite.data.names import short_ids
from paragen_lite.data.records import Dataset, Example
from paragen_lite.data.region_files import read_regions
from paragen_lite.data.videos import Video
from paragen_lite.errors import UserError
from paragen_lite.experiments.extractors import extraction_hardware
from paragen_lite.experiments.inputs import CAPTIONERS
from paragen_lite.extensions.video.model import VideoCaptioner
from paragen_lite.extensions.video.motion import (
    MIDDLE,
    PretrainedMotion,
    count_seconds,
    motion_declined,
    spread_evenly,
)
from paragen_lite.extensions.video.video_set import VideoSet
from paragen_lite.regions.extraction import RegionSet
from paragen_lite.regions.photos import GivenRegions, PhotoExtractor
from paragen_lite.text import STOP_WORDS, split_words
from paragen_lite.training.checkpoints import ABOUT, UNFINISHED, open_checkpoint

PRETRAINED = {name: Path(__file__).parents[1] / "pretrained" / name for name in ("rtt-gan", "toms")}

log = logging.getLogger(__name__)


def load_captioner(folder: str | Path) -> Any:
    """Open a folder that `train` wrote, or the pretrained "rtt-gan" or "toms"."""
    name, folder = str(folder).lower().replace("_", "-"), Path(folder).expanduser()
    if (folder / UNFINISHED).exists() and not (folder / ABOUT).exists():
        raise UserError(f"{folder} holds an unfinished run. Repeat its `train` command to go on.")
    if not (folder / ABOUT).exists():
        if name not in PRETRAINED:
            raise UserError(
                f"{folder} holds no {ABOUT}. Give a folder that `train` wrote, "
                f"or the name of a pretrained model: {' or '.join(PRETRAINED)}."
            )
        folder = PRETRAINED[name]
    elif name in PRETRAINED:
        log.warning("%s is your own folder here, and not the pretrained model.", folder)
    return open_checkpoint(folder, CAPTIONERS)


def describe(
    paths: str | Path | Iterable[str | Path],
    *,
    model: str | Path | None = None,
    first_sentence: str | None = None,
    topics: Sequence[int] | None = None,
    figure: str | Path | None = None,
    motion_weights: str | Path | None = None,
    regions: str | Path | None = None,
    device: str | None = None,
    precision: str | None = None,
) -> list[dict[str, str]]:
    """COCO results for photos, videos, or folders of them: "image_id", "caption" and "file".

    `model` is as in `load_captioner`. `first_sentence` and `figure` are for RTT-GAN, the default,
    and `topics` for TOMS. A file that cannot be read is named in a warning, and left out.
    `motion_weights` and `regions` are for a model that was trained with them.
    `device` and `precision` are those of the extraction. The model writes on the CPU.
    """
    hardware = extraction_hardware(device, precision, many=False)
    files, _ = find_media([paths] if isinstance(paths, str | Path) else paths)
    figure = Path(figure).expanduser() if figure else None
    model = model or PRETRAINED["rtt-gan" if topics is None else "toms"]
    describer = Describer(model, first_sentence, topics, motion_weights, regions, *hardware)
    if figure:
        describer.check_figure(files, figure)
    written = describer.write(files)
    if not written:
        raise UserError("No file could be described.")
    if figure:
        describer.draw(files[0], figure)
    names = [file.id for file in files]
    ids = short_ids(names, {Path(name).suffix.lower() for name in names})
    return [
        {"image_id": key, "caption": " ".join(written[name]), "file": name}
        for key, name in zip(ids, names, strict=True)
        if name in written
    ]


def across_frames(paragraphs: Sequence[Sequence[str]]) -> list[str]:
    """From each frame's paragraph in turn, the first sentences whose words are mostly new."""
    share, told = MAX_SENTENCES // len(paragraphs), list[str]()
    for sentences in paragraphs:
        before = len(told)
        for sentence in sentences:
            if len(told) - before < share and not any(_alike(sentence, old) for old in told):
                told.append(sentence)
    return told


def _alike(first: str, second: str) -> bool:
    ours, theirs = (set(split_words(s)) - STOP_WORDS for s in (first, second))
    return ours == theirs or 2 * len(ours & theirs) > len(ours)


class Describer:
    def __init__(
        self,
        folder: str | Path,
        first_sentence: str | None,
        topics: Sequence[int] | None,
        motion_weights: str | Path | None,
        regions: str | Path | None,
        device: torch.device,
        dtype: torch.dtype,
    ) -> None:
        self.model, self.first, self.topics = load_captioner(folder), first_sentence, topics
        detect = not isinstance(self.model, SentenceCaptioner)  # which reads the whole picture only
        self.extractor = PhotoExtractor(device, dtype, detect)
        if regions:
            self.extractor = GivenRegions(read_regions(regions), device, dtype)
        self.motion = None
        if self.model.about["extractor"] != self.extractor.settings:
            raise UserError(
                f"{folder} learned from the regions of {self.model.about['extractor']['encoder']}, "
                f"and these come from {self.extractor.settings['encoder']} or have other settings. "
                "Give a model of photos, with --regions if it was trained with them."
            )
        self.video = self.model.video if isinstance(self.model, VideoCaptioner) else None
        if first_sentence is not None and self.model.family != "rtt-gan":
            raise UserError(f"{folder} is no RTT-GAN model. Leave out --first-sentence.")
        if topics is not None and self.model.family != "toms":
            raise UserError(f"{folder} is no TOMS model. Leave out --topics.")
        if first_sentence is not None:  # these two now, and not after the download
            check_first_sentence(first_sentence)
        if topics is not None:
            self.model.check_topics([topics], 1)
        if self.video and self.video.motion:
            self.motion = PretrainedMotion(motion_weights, device)
        elif motion_weights and not motion_declined(motion_weights):
            raise UserError(f"{folder} uses no motion. Leave out --motion-weights.")

    def write(self, files: Sequence[Example]) -> dict[str, list[str]]:
        videos = [file for file in files if isinstance(file.source, Video)]
        photos = [file for file in files if not isinstance(file.source, Video)]
        if self.video and photos:
            raise UserError(f"The model learned from videos, and {photos[0].id} is a photo.")
        if videos and isinstance(self.extractor, GivenRegions):
            raise UserError(f"--regions is for photos, and {videos[0].id} is a video.")
        if isinstance(self.extractor, GivenRegions):
            self.extractor.file.check_names(Path(photo.id) for photo in photos)
        if videos and not self.motion:
            log.warning("This model uses no motion: it describes a video by its still frames.")
        written = self._write(self._regions(videos if self.video else photos), self.first)
        for video in [] if self.video else videos:
            try:
                written[video.id] = self._by_frames(video)
            except UserError as error:
                log.warning("Skipped %s: %s", video.id, error)
        return {file.id: written[file.id] for file in files if file.id in written}

    def _regions(self, files: Sequence[Example]) -> RegionSet:
        dataset = Dataset("the given files", tuple(files))
        if self.video:
            return VideoSet(dataset, self.extractor, self.motion)
        return RegionSet(dataset, self.extractor)

    def _write(self, regions: RegionSet, first: str | None) -> dict[str, list[str]]:
        files = regions.dataset.examples
        if isinstance(self.model, ParagraphCaptioner):
            written = self.model.write(regions, files, first)
        elif self.topics is None or not files:
            written = self.model.describe(regions, files)
        else:
            written = self.model.write_on(regions.whole_pictures(files), [self.topics] * len(files))
        return {file.id: sentences for file, sentences in zip(files, written, strict=True)}

    def _by_frames(self, video: Example) -> list[str]:
        times = [second + MIDDLE for second in spread_evenly(count_seconds(video), MAX_SENTENCES)]
        with TemporaryDirectory() as scratch:
            stills = [Path(scratch, f"{time}.png") for time in times]
            for still, frame in zip(stills, video.frames(times, self.extractor.side), strict=True):
                frame.save(still)
            regions = self._regions([Example(still.name, "test", still) for still in stills])
        return across_frames(list(self._write(regions, self.first).values()))

    def check_figure(self, files: Sequence[Example], path: Path) -> None:
        if not isinstance(self.model, ParagraphCaptioner):
            raise UserError("--figure shows RTT-GAN's attention. Give an rtt-gan model.")
        options = self.model.config.generator
        if isinstance(self.model, FlatCaptioner) or not (self.video or options.phrase_attention):
            raise UserError("--figure shows RTT-GAN's attention, which this baseline lacks.")
        if len(files) > 1:
            raise UserError(f"--figure is of one file, and {len(files)} were given.")
        if isinstance(files[0].source, Video) and not self.video:
            raise UserError("--figure of a video needs a model that learned from videos.")
        if path.suffix.lower() not in (".png", ".pdf", ".svg"):
            raise UserError(f"--figure is {path}. Give a name that ends in .png, .pdf or .svg.")
        if path.exists() and path.samefile(files[0].id):
            raise UserError(f"--figure would replace {path} itself. Give another name.")

    def draw(self, file: Example, path: Path) -> None:
        import matplotlib.pyplot as plt  # a second that plain text need not wait

        from paragen_lite.plots import attention, theme

        assert isinstance(self.model, ParagraphCaptioner)
        given = self.model, self._regions([file]), file, self.first
        with plt.rc_context():
            theme.use_theme()
            if self.video:
                figure = attention.attention_over_time(attention.attention_by_second(*given), file)
            else:
                figure = attention.attention_figure(attention.Trace(*given))
            with atomic(path) as scratch:
                figure.savefig(scratch, format=path.suffix[1:].lower(), bbox_inches="tight")
        plt.close(figure)
