"""Opening a trained model: one that comes with the package, or the user's own."""

import logging
from pathlib import Path

from paragen_lite.errors import UserError
from paragen_lite.experiments.captioners import open_captioner
from paragen_lite.experiments.out_folder import UNFINISHED
from paragen_lite.experiments.writers import RTT_GAN, open_writer
from paragen_lite.rtt_gan.writer import ParagraphWriter
from paragen_lite.toms.captioner import Captioner
from paragen_lite.training.checkpoints import ABOUT, read_about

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
