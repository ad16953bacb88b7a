"""Opening a trained model: one that comes with the package, or the user's own."""

import logging
from pathlib import Path

from paragen_lite.errors import UserError
from paragen_lite.experiments.out_folder import UNFINISHED
from paragen_lite.rtt_gan.inference import ParagraphSettings
from paragen_lite.rtt_gan.writer import ParagraphBlueprint, ParagraphModel, ParagraphWriter
from paragen_lite.toms.captioner import Blueprint, Captioner
from paragen_lite.toms.inference import WritingSettings
from paragen_lite.training.checkpoints import ABOUT, read_about, read_checkpoint

RTT_GAN = "rtt-gan"
PRETRAINED = {name: Path(__file__).parents[1] / "pretrained" / name for name in (RTT_GAN, "toms")}

log = logging.getLogger(__name__)


def load_captioner(folder: str | Path) -> Captioner | ParagraphWriter:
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
    return (open_writer if read_about(folder).get("model") == RTT_GAN else open_captioner)(folder)


def open_captioner(folder: Path, **additions: object) -> Captioner:
    about, weights = read_checkpoint(folder)
    about |= additions
    try:
        blueprint = Blueprint.from_json(about["blueprint"])
        writing = WritingSettings.from_json(about["writing"])
        network = blueprint.build()
        network.load_state_dict(weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise UserError(
            f"{folder} is damaged, or is no NIC or TOMS model ({error!r}). Train it again."
        ) from error
    return Captioner(network.eval(), blueprint, writing, about)


def open_writer(folder: Path, **additions: object) -> ParagraphWriter:
    about, weights = read_checkpoint(folder)
    if about.get("model") != RTT_GAN:
        raise UserError(f"{folder} holds {about.get('model')}. Name a folder of {RTT_GAN}.")
    try:
        model = ParagraphModel(ParagraphBlueprint.from_json(about["blueprint"]))
        model.load_state_dict(weights)
        writing = ParagraphSettings.from_json(about["writing"])
    except (KeyError, TypeError, RuntimeError) as error:
        raise UserError(f"{folder} is damaged ({error!r}). Copy or train it again.") from error
    return ParagraphWriter(model.eval(), writing, about | additions)
