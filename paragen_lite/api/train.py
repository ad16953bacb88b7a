"""A model of the user's own, trained into a folder."""

import logging
import re
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from paragen_lite.cache import code_digest, digest
from paragen_lite.data.readers import load_for_profile
from paragen_lite.data.records import Dataset
from paragen_lite.errors import UserError
from paragen_lite.experiments import pairs
from paragen_lite.experiments import variants as v
from paragen_lite.experiments.inputs import CAPTIONERS, Inputs, read_inputs
from paragen_lite.training.checkpoints import open_checkpoint
from paragen_lite.training.hardware import choose_hardware
from paragen_lite.training.out_folder import OutFolder

MODELS = {"nic": v.NIC, "toms": v.TOMS, "rtt-gan": v.FULLY}
SETTINGS = {
    "fully": v.FULLY,
    "semi": v.SEMI,
    "semi+fully": v.SEMI_AND_FULLY,
    "text-only": v.TEXT_ONLY,
}

log = logging.getLogger(__name__)


def train(
    model: str,
    dataset: str | Path | Dataset,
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
    columns: str | None = None,
) -> Any:
    """Train "toms", "nic" or "rtt-gan", write its best epoch to the folder `out`, and return it.

    The same call goes on with a run that was interrupted. Under torchrun, all processes make it.
    `setting` (fully, semi, semi+fully or text-only) and the three after it are for RTT-GAN.
    `block_trigrams` and `self_critical` are lesson 09's; without the first, the profile decides.
    Of videos, RTT-GAN sees every second, with `motion_weights` as in `extract`. The other models,
    and the Semi settings, see the middle frame. `regions` and `columns` are as in `read_dataset`.
    """
    family = model.lower().replace("_", "-")
    if family not in MODELS:
        raise UserError(f"There is no model '{model}'. Choose from {', '.join(MODELS)}.")
    variant = _setting(setting) if setting else MODELS[family]
    if family != "rtt-gan" and (setting or corpus or captions or init_from):
        raise UserError("--setting, --corpus, --captions and --init-from are for rtt-gan only.")
    if motion_weights and variant is not v.FULLY:
        raise UserError("Only rtt-gan's Fully setting sees motion. Leave out --motion-weights.")
    if variant is v.FULLY and captions:
        raise UserError("Fully learns from no --captions. Use --setting semi or semi+fully.")
    if variant is v.TEXT_ONLY and (captions or init_from):
        raise UserError("Text only learns from no picture. Leave out --captions and --init-from.")
    if variant in (v.SEMI, v.TEXT_ONLY) and self_critical:
        raise UserError(
            f"{variant.name} has no pictures' paragraphs to be rewarded by. "
            "Leave out --self-critical."
        )
    if batch_size is not None and batch_size < 1:
        raise UserError(f"--batch-size is {batch_size}. Give 1 or more.")

    hardware = choose_hardware(device, precision, wide=profile == "paper", distributed=True)
    data = load_for_profile(dataset, profile, regions, columns)
    for note in data.notes:
        log.warning("%s", note)
    if data.skipped:
        log.warning("Skipped %d entries. `paragen-lite inspect` says why.", len(data.skipped))
    inputs = read_inputs(
        data, profile, corpus, captions, init_from, motion_weights, batch_size,
        str(hardware.device), precision,
    )  # fmt: skip
    if family != "rtt-gan" and not data.drawn:  # it needs no boxes, and no test photo
        seen = tuple(example for example in data.examples if example.split != "test")
        inputs = replace(inputs, dataset=replace(data, examples=seen), detect=False)
    content = data.text_digest if variant is v.TEXT_ONLY else data.content_digest()
    request = {"model": family, "--profile": profile, "--seed": seed, "--batch-size": batch_size}
    request["the digest of --dataset"] = content[:8]
    request |= {
        "--block-trigrams": block_trigrams or None,
        "--self-critical": self_critical or None,
    }
    if data.moving and variant is v.FULLY:
        variant = v.MOTION_BY_SECOND if inputs.motion else v.ALL_FRAMES
        request["the digest of --motion-weights"] = digest(
            inputs.motion and inputs.motion.settings
        )[:8]
    elif data.moving and variant is not v.TEXT_ONLY:
        log.warning("This model sees each video's middle frame. rtt-gan's Fully sees every second.")
    settings: object = pairs.sentence_profile(data, profile)
    if family == "rtt-gan":
        settings = _check_and_announce(inputs, variant)
        request["--setting"], digests = variant.name, inputs.digests()
        for name in ("corpus", "captions", "init_from"):
            request[f"the digest of --{name.replace('_', '-')}"] = digests.get(name, "")[:8] or None

    out, processes = Path(out).expanduser(), hardware.processes
    folder = OutFolder(out.absolute(), request, digest(code_digest(__name__), settings), CAPTIONERS)
    with ExitStack() as held:  # the main process claims the folder for them all
        if processes.on_main(lambda: held.enter_context(folder.claimed())):
            log.warning("%s holds this run already.", out)
            trained = open_checkpoint(folder.path, CAPTIONERS)
        else:
            writing = {"block_trigrams": True} if block_trigrams else {}
            variant = replace(variant, self_critical=writing) if self_critical else variant
            (trained,) = v.train_variants(inputs, [(variant, seed)], hardware, folder).values()
            trained = trained.with_writing(**writing)
            processes.on_main(partial(folder.keep, trained))
    processes.leave_at_exit()
    return trained


def _setting(typed: str) -> v.Variant:
    for name, variant in SETTINGS.items():
        if re.sub(r"[ +_-]", "", typed.lower()) == re.sub(r"[+-]", "", name):
            return variant
    raise UserError(f"There is no setting '{typed}'. Choose from {', '.join(SETTINGS)}.")


def _check_and_announce(inputs: Inputs, variant: v.Variant) -> object:
    """Returns the settings that RTT-GAN will be trained with."""
    on_videos = variant in (v.MOTION_BY_SECOND, v.ALL_FRAMES)
    profile = pairs.video_profile(inputs) if on_videos else pairs.paragraph_profile(inputs)
    pairs.check_start(inputs, profile)
    for line in pairs.describe_inputs(inputs, pictures=variant is not v.TEXT_ONLY):
        log.warning("%s", line)
    return profile
