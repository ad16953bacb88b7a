"""A model of the user's own, trained into a folder."""

import logging
import re
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

from paragen_lite.data.records import Dataset
from paragen_lite.errors import UserError
from paragen_lite.experiments.beyond import blocking
from paragen_lite.experiments.captioners import trained_captioners
from paragen_lite.experiments.extractors import extract_pictures
from paragen_lite.experiments.loading import RTT_GAN, load_captioner
from paragen_lite.experiments.out_folder import OutFolder
from paragen_lite.experiments.profiles import choose_profile, load_for_profile
from paragen_lite.experiments.rewarded import plan_rewarded_captioners, plan_rewarded_writers
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_runs import trained_writers
from paragen_lite.experiments.rtt_table4 import video_rows
from paragen_lite.experiments.rtt_variants import SETTINGS
from paragen_lite.experiments.runs import Place, Stopped
from paragen_lite.experiments.video_material import VideoMaterial
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.toms.captioner import Captioner
from paragen_lite.training.hardware import choose_hardware

MODELS = ("nic", "toms", RTT_GAN)

log = logging.getLogger(__name__)


def train(
    model: str,
    dataset: str | Path,
    out: str | Path,
    *,
    profile: str = "lite",
    seed: int = 0,
    setting: str | None = None,
    corpus: str | Path | None = None,
    captions: str | Path | None = None,
    init_from: str | Path | None = None,
    batch_size: int | None = None,
    device: str | None = None,
    precision: str | None = None,
    block_trigrams: bool = False,
    self_critical: bool = False,
    motion_weights: str | Path | None = None,
    regions: str | Path | None = None,
) -> Captioner | ParagraphWriter:
    """Train "toms", "nic" or "rtt-gan", and write its best epoch to the folder `out`.

    The same call goes on with a run that was interrupted. Under torchrun, all processes make it.
    `setting` (fully, semi, semi+fully or text-only) and the three after it are for RTT-GAN.
    `block_trigrams` and `self_critical` are lesson 09's; without the first, the profile decides.
    Of videos, RTT-GAN sees every second, with `motion_weights` as in `extract`. The other models,
    and the Semi settings, see the middle frame. `regions` is as in `read_dataset`.
    """
    name, variant = _model(model), _variant(setting or "fully")
    if name != RTT_GAN and (setting or corpus or captions or init_from):
        raise UserError("--setting, --corpus, --captions and --init-from are for rtt-gan only.")
    if motion_weights and (name != RTT_GAN or variant != SETTINGS["fully"]):
        raise UserError("Only rtt-gan's Fully setting sees motion. Leave out --motion-weights.")
    if variant == SETTINGS["fully"] and captions:
        raise UserError("Fully learns from no --captions. Use --setting semi or semi+fully.")
    if variant == SETTINGS["text-only"] and (captions or init_from):
        raise UserError("Text only learns from no picture. Leave out --captions and --init-from.")
    if variant in (SETTINGS["semi"], SETTINGS["text-only"]) and self_critical:
        raise UserError(
            f"{variant} has no pictures' paragraphs to be rewarded by. Leave out --self-critical."
        )
    if batch_size is not None and batch_size < 1:
        raise UserError(f"--batch-size is {batch_size}. Give 1 or more.")
    hardware = choose_hardware(device, precision, wide=profile == "paper", together=True)
    data, lead = load_for_profile(dataset, profile, regions), hardware.team.lead
    for note in data.notes:
        log.warning("%s", note)
    if data.skipped:
        log.warning("Skipped %d entries. `paragen-lite inspect` says why.", len(data.skipped))
    out, text_only = Path(out).expanduser(), variant == SETTINGS["text-only"]
    request = {"model": name, "--profile": profile, "--seed": seed, "--batch-size": batch_size}
    request["the digest of --dataset"] = (data.text_digest if text_only else data.content_digest())[
        :8
    ]
    options = {"--block-trigrams": block_trigrams, "--self-critical": self_critical}
    request |= {flag: given or None for flag, given in options.items()}
    over_time = name == RTT_GAN and variant == SETTINGS["fully"] and (data.moving or motion_weights)
    if data.moving and not (over_time or text_only):
        log.warning("This model sees each video's middle frame. rtt-gan's Fully sees every second.")
    if name == RTT_GAN:
        material: Material
        if over_time:
            material = VideoMaterial(data, profile, corpus, init_from, motion_weights)
            variant = video_rows(material)[-1]
        else:
            material = Material(data, profile, corpus, captions, init_from)
        material.settings = material.settings.with_batch_size(batch_size)
        material.announce(text_only)
        request["--setting"] = variant
        given = {"corpus": corpus, "captions": captions, "init_from": init_from}
        for key, content in material.digests().items():
            flag = f"--{key.replace('_', '-')}"
            request[f"the digest of {flag}"] = content[:8] if given.get(key, True) else None
    folder = OutFolder(out.absolute(), request)
    if lead(folder.is_finished):
        log.warning("%s holds this run already.", out)
        hardware.team.part_at_exit()
        return load_captioner(out.absolute())
    place = Place(hardware, folder.unfinished, request)
    trained: Captioner | ParagraphWriter
    try:
        if name == RTT_GAN:
            trained = _train_writer(material, variant, seed, place, *options.values())
        else:
            trained = _train_captioner(
                name.upper(), data, profile, seed, batch_size, place, *options.values()
            )
    except Stopped as stop:
        raise lead(partial(folder.keep_stopped, stop)) from None
    lead(partial(folder.keep, trained.model, {**trained.about, "writing": asdict(trained.writing)}))
    hardware.team.part_at_exit()
    return trained


def _train_writer(
    material: Material, name: str, seed: int, place: Place, block: bool, self_critical: bool
) -> ParagraphWriter:
    writer = trained_writers(material, [name], [seed], place)[name, seed]
    writer = blocking(writer) if block else writer
    if not self_critical:
        return writer
    planned = plan_rewarded_writers({(name, seed): writer}, material, place)
    return planned.trained(material.settings.self_critical.threads, place)[name, seed]


def _train_captioner(
    name: str,
    data: Dataset,
    profile: str,
    seed: int,
    batch_size: int | None,
    place: Place,
    block: bool,
    self_critical: bool,
) -> Captioner:
    for split in ("train", "val"):  # refused now, not after the extraction
        data.split(split)
    regions = extract_pictures(data, profile)
    settings = choose_profile(profile, regions.dataset)
    settings = replace(settings, training=settings.training.with_batch_size(batch_size))
    trained = trained_captioners(regions, settings, [name], [seed], place)
    if self_critical:
        last = settings.self_critical.with_batch_size(batch_size)
        planned = plan_rewarded_captioners(trained, regions, last, place)
        trained = planned.trained(last.threads, place)
    return blocking(trained[name, seed], block)


def _model(model: str) -> str:
    name = model.lower().replace("_", "-")
    if name not in MODELS:
        raise UserError(f"There is no model '{model}'. Choose from {', '.join(MODELS)}.")
    return name


def _variant(setting: str) -> str:
    for name, variant in SETTINGS.items():
        if re.sub(r"[ +_-]", "", setting.lower()) == re.sub(r"[+-]", "", name):
            return variant
    raise UserError(f"There is no setting '{setting}'. Choose from {', '.join(SETTINGS)}.")
