"""A model of the user's own: trained into a folder, and opened from one."""

import shutil
from pathlib import Path

from paragen_lite.errors import UserError
from paragen_lite.experiments.captioners import open_captioner, trained_captioners
from paragen_lite.experiments.extractors import extract
from paragen_lite.experiments.profiles import choose_profile, load_for_profile
from paragen_lite.experiments.rtt_material import Material
from paragen_lite.experiments.rtt_variants import SETTINGS, trained_writers
from paragen_lite.experiments.runs import Stopped
from paragen_lite.experiments.writers import RTT_GAN, open_writer
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.toms.captioner import Captioner
from paragen_lite.training.checkpoints import ABOUT, read_checkpoint, save_checkpoint

MODELS = ("nic", "toms", RTT_GAN)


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
) -> Captioner | ParagraphWriter:
    """Train "toms", "nic" or "rtt-gan", and write its best epoch to the new folder `out`.

    The last four are for RTT-GAN. Its `setting` is "fully" (the default), "semi" or "semi+fully".
    """
    name, out = model.lower().replace("_", "-"), Path(out).absolute()
    if name not in MODELS:
        raise UserError(f"There is no model '{model}'. Choose from {', '.join(MODELS)}.")
    if name != RTT_GAN and (setting or corpus or captions or init_from):
        raise UserError("--setting, --corpus, --captions and --init-from are for rtt-gan only.")
    variant = _variant(setting or "fully")
    if variant == SETTINGS["fully"] and captions:
        raise UserError("Fully learns from no --captions. Use --setting semi or semi+fully.")
    if out.exists() and not (out / ABOUT).exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is in use. Name a new or empty folder.")
    data = load_for_profile(dataset, profile)
    trained: Captioner | ParagraphWriter
    try:
        if name == RTT_GAN:
            material = Material(data, profile, corpus, captions, init_from)
            material.announce()
            trained = trained_writers(material, [variant], [seed])[variant, seed]
        else:
            for split in ("train", "val"):  # refused now, not after the extraction
                data.split(split)
            regions = extract(data, profile=profile)
            settings = choose_profile(profile, regions.dataset)
            trained = trained_captioners(regions, settings, [name], [seed])[name, seed]
    except Stopped as stop:
        if (out / ABOUT).exists():
            raise
        raise Stopped(stop.why, shutil.copytree(stop.folder, out, dirs_exist_ok=True)) from None
    if (out / ABOUT).exists() and load_captioner(out).about.get("run") != trained.about["run"]:
        raise UserError(
            f"{out} holds another run. Repeat the command with a new folder: "
            "this run is cached, and will not be trained again."
        )
    save_checkpoint(out, trained.model, trained.about)
    return trained


def _variant(setting: str) -> str:
    spelled = setting.lower().replace(" ", "").replace("-", "+").replace("_", "+")
    if spelled not in SETTINGS:
        raise UserError(f"There is no setting '{setting}'. Choose from {', '.join(SETTINGS)}.")
    return SETTINGS[spelled]


def load_captioner(folder: str | Path) -> Captioner | ParagraphWriter:
    """Open a folder that `train` wrote."""
    paragraphs = read_checkpoint(Path(folder))[0].get("model") == RTT_GAN
    return (open_writer if paragraphs else open_captioner)(Path(folder))
