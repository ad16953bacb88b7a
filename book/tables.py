"""Writes the manual's tables from the result files: `make tables`.

A table stands under a comment of three parts: what it is made from, its rows, and its columns.

    <!-- table: flickr8k/toms_table1; NIC | TOMS; CIDEr IC -->
    <!-- table: speed; ; batch gain -->
    <!-- claims: scenes-study flickr8k; ^Topics; -->

With no rows, a table has them all. A score is the mean over the seeds, and `CIDEr~` adds its
interval. The rows of `claims` are those that fit a regular expression, and its columns are its
folders.
"""

import re
from pathlib import Path

import pandas as pd

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "paragen_lite/pretrained/README.md", *ROOT.glob("docs/*.md")]
_TABLE = re.compile(r"(<!-- (table|claims): (.*?);(.*?);(.*?)-->\n\n)(\|.*\n)*\n?")
_HEADERS = {"Bleu_1": "BLEU-1", "Bleu_4": "BLEU-4", "distinct_sentences": "sentences"}


def _read(name: str) -> pd.DataFrame:
    return pd.read_csv(ROOT / "figures" / f"{name}.csv")


def table(files: list[str], rows: str, columns: list[str]) -> pd.DataFrame:
    found = pd.concat(map(_read, files))
    if "metric" not in found:
        return found.set_index(found.columns[0])[columns].map("{:g}".format)
    names = [row.strip() for row in rows.split("|")] if rows else found["model"].unique()

    def cells(part: str, metric: str) -> pd.Series:
        means = found[found["metric"] == metric].groupby("model")[part].mean()
        return means.map("{:.1f}".format)

    shown = {}
    for column in columns:
        metric = column.removesuffix("~")
        text = cells("value", metric)
        if column.endswith("~"):
            text += " (" + cells("low", metric) + " to " + cells("high", metric) + ")"
        shown[_HEADERS.get(metric, metric)] = text
    return pd.DataFrame(shown).loc[names].rename_axis("model")


def claims(folders: list[str], rows: str) -> pd.DataFrame:
    found = {folder: _read(f"{folder}/claims").set_index("claim") for folder in folders}
    shown = found[folders[0]][["paper"]].map("{:+.1f}".format, na_action="ignore")
    for folder, own in found.items():
        numbers = own[["measured", "low", "high"]].values
        said = pd.Series(["{:+z.1f} ({:+z.1f} to {:+z.1f})".format(*n) for n in numbers], own.index)
        shown[folder] = own["verdict"] + ": " + said
    shown = shown[shown.index.str.contains(rows)]
    return shown.rename(index=lambda claim: claim.removesuffix(" (CIDEr)"))


def filled(page: str) -> str:
    def fill(match: re.Match[str]) -> str:
        comment, kind, files, rows, columns, _ = match.groups()
        parts = files.split(), rows.strip()
        cells = table(*parts, columns.split()) if kind == "table" else claims(*parts)
        cells = cells.fillna("").reset_index()
        lines = [f"| {' | '.join(row)} |\n" for row in [cells.columns, *cells.values]]
        return comment + "".join([lines[0], "|---" * cells.shape[1] + "|\n", *lines[1:], "\n"])

    return _TABLE.sub(fill, page).rstrip() + "\n"


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(filled(path.read_text(encoding="utf-8")), encoding="utf-8")
