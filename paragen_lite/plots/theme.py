"""One look for every figure: a colour-blind palette, and one colour for each model."""

import seaborn as sns

PALETTE: list[str] = list(sns.color_palette("colorblind").as_hex())
INK, FAINT = "#262626", "#8c8c8c"
MODEL_COLOURS = {"NIC": PALETTE[1], "TOMS": PALETTE[0]}
# The palette's colours that are dark enough to read as text.
TEXT_COLOURS = [PALETTE[0], PALETTE[3], PALETTE[2], "#a8509b", "#8a5a2b", "#b07400"]
METRIC_LABELS = {f"Bleu_{n}": f"BLEU-{n}" for n in range(1, 5)} | {"ROUGE_L": "ROUGE-L"}


def use_theme() -> None:
    settings = {
        "figure.constrained_layout.use": True,
        "figure.figsize": (6.5, 3.2),
        "figure.titlesize": 11,
        "text.parse_math": False,  # a $ in a caption is a dollar
    }
    sns.set_theme("notebook", "whitegrid", PALETTE, "DejaVu Sans", font_scale=0.85, rc=settings)


def metric_label(name: str) -> str:
    return METRIC_LABELS.get(name, name.replace("_", " "))
