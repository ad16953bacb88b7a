"""Opening a paragraph model's checkpoint."""

from pathlib import Path

from paragen_lite.errors import UserError
from paragen_lite.rtt_gan.inference import ParagraphSettings
from paragen_lite.rtt_gan.writer import ParagraphBlueprint, ParagraphModel, ParagraphWriter
from paragen_lite.training.checkpoints import read_checkpoint

RTT_GAN = "rtt-gan"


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
