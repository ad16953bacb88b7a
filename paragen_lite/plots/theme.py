"""One look for every figure: a colour-blind palette, and one colour for each model."""

import seaborn as sns

PALETTE: list[str] = list(sns.color_palette("colorblind").as_hex())
INK, FAINT = "#262626", "#8c8c8c"
MODEL_COLOURS = {
    "NIC": PALETTE[1],
    "TOMS": PALETTE[0],
    "Typical paragraph": "#c4c4c4",
    "Nearest photo's paragraph": PALETTE[7],
    "Sentence-Concat, blocking": PALETTE[8],
    "Image-Flat": PALETTE[1],
    "Regions-Hierarchical": PALETTE[5],
    "Visual attention": PALETTE[9],
    "Both attentions": "#3b6ea5",
    "Fully, no critics": "#6cc5ac",
    "Fully": PALETTE[2],
    "Semi, no critics": PALETTE[6],
    "Semi, no critics, blocking": PALETTE[6],
    "Semi, paper's recipe, no fatigue": "#eeb07f",
    "Semi, paper's recipe": PALETTE[3],
    "Semi": "#a8509b",
    "Semi, blocking": "#a8509b",
    "Semi + Fully": "#1f5f6b",
}
# The palette's colours that are dark enough to read as text.
TEXT_COLOURS = [PALETTE[0], PALETTE[3], PALETTE[2], "#a8509b", "#8a5a2b", "#b07400"]
METRIC_LABELS = {f"Bleu_{n}": f"BLEU-{n}" for n in range(1, 5)} | {
    "ROUGE_L": "ROUGE-L",
    "CIDEr_first": "CIDEr, sentence 1",
    "CIDEr_later": "CIDEr, later ones",
    "facts_of_reference": "true facts, of\nthe reference's",
    "well_formed_new": "well formed\nand no repeat",
    "well_formed_new_fact": "well formed,\nwith a new fact",
}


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
