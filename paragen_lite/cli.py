"""The command line. Each command is a thin call into the public interface."""

import atexit
import gc
import io
import json
import logging
import os
import sys
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import paragen_lite
from paragen_lite.data.media import find_media
from paragen_lite.data.records import Dataset, Skipped
from paragen_lite.errors import UserError

app = typer.Typer(
    help="A course that runs: describing pictures in paragraphs.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)

_DATASET_HELP = "'scenes', or the path of a folder or an annotation file."
DatasetArgument = Annotated[str, typer.Argument(help=_DATASET_HELP)]
DatasetOption = Annotated[str, typer.Option(help=_DATASET_HELP)]
ProfileOption = Annotated[str, typer.Option(help="smoke, lite or paper.")]
CorpusOption = Annotated[
    Path | None, typer.Option(help="RTT-GAN: paragraphs without pictures, one to a line or row.")
]
CaptionsOption = Annotated[
    str | None, typer.Option(help="RTT-GAN: a data set of captions, for the Semi settings.")
]
InitOption = Annotated[
    Path | None, typer.Option(help="The model to start from: toms, rtt-gan, or a trained folder.")
]
RegionsOption = Annotated[
    Path | None, typer.Option(help="DenseCap's or Visual Genome's regions, in place of ours.")
]
ColumnsOption = Annotated[
    str | None, typer.Option(help="The data set's columns, as in image=url,text=alt,split=fold.")
]
MotionOption = Annotated[
    Path | None,
    typer.Option(help="Videos: a folder with R3D-18's weights, or 'none' to go without motion."),
]
DeviceOption = Annotated[
    str | None, typer.Option(help="auto (the default), cpu, cuda, cuda:N or mps.")
]
PrecisionOption = Annotated[
    str | None, typer.Option(help="auto (the default), float32, bfloat16 or float16.")
]
ExtractionPrecisionOption = Annotated[
    str | None, typer.Option(help="auto (the default), float32, bfloat16, float16 or int8.")
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
_SKIPS_SHOWN = 20


@app.command()
def run(
    lessons: Annotated[list[str] | None, typer.Argument(help="Numbers, such as 03.")] = None,
    dataset: DatasetOption = "scenes",
    profile: ProfileOption = "lite",
    seeds: Annotated[
        int | None, typer.Option(help="Runs of each model: 1 on scenes, else 3.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A folder in place of figures/<dataset>.")
    ] = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Train again what is cached.")] = False,
    tables: Annotated[
        str | None, typer.Option(help="Lesson 07: only these, as in toms_table1,toms_table3.")
    ] = None,
    corpus: CorpusOption = None,
    captions: CaptionsOption = None,
    init_from: InitOption = None,
    device: DeviceOption = None,
    precision: PrecisionOption = None,
    motion_weights: MotionOption = None,
    regions: RegionsOption = None,
    columns: ColumnsOption = None,
) -> None:
    """Execute the lessons in order, and write their figures and tables."""
    written = paragen_lite.run(
        lessons or (), dataset=dataset, profile=profile, seeds=seeds, out=out, fresh=fresh,
        corpus=corpus, captions=captions, init_from=init_from, device=device, precision=precision,
        motion_weights=motion_weights, regions=regions, columns=columns, tables=tables,
    )  # fmt: skip
    print(*written, sep="\n")


@app.command()
def describe(
    paths: Annotated[list[Path], typer.Argument(help="Photos, videos, or folders of them.")],
    model: Annotated[
        str | None,
        typer.Option(help="grounded (the default), vlm, rtt-gan, toms, or a trained folder."),
    ] = None,
    sentences: Annotated[int | None, typer.Option(help="At most so many.")] = None,
    first_sentence: Annotated[
        str | None, typer.Option(help="The paragraph goes on from this.")
    ] = None,
    topics: Annotated[
        str | None, typer.Option(help="TOMS: a sentence on each of these, such as 3,12.")
    ] = None,
    figure: Annotated[
        Path | None, typer.Option(help="Draw each sentence's box into this .png, .pdf or .svg.")
    ] = None,
    motion_weights: MotionOption = None,
    regions: RegionsOption = None,
    device: DeviceOption = None,
    precision: ExtractionPrecisionOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print COCO results.")] = False,
) -> None:
    """Write a paragraph about each photo or video."""
    gc.set_threshold(100_000)  # or a second goes into sweeping the libraries as they are imported
    numbers = None if topics is None else topics.replace(",", " ").split()
    if numbers is not None and not all(number.isdecimal() for number in numbers):
        raise UserError(f"--topics is '{topics}'. Give the topics' numbers, such as 3,12.")
    found, missing = find_media(paths)
    files, asked = [file.id for file in found], len(found) + missing
    written = paragen_lite.describe(
        files, model=model, sentences=sentences, first_sentence=first_sentence, figure=figure,
        topics=None if numbers is None else list(map(int, numbers)), motion_weights=motion_weights,
        regions=regions, device=device, precision=precision,
    )  # fmt: skip
    if as_json:
        print(json.dumps(written))
    else:
        for result in written:
            print(f"{result['file']}: " * (asked > 1) + result["caption"])
    if len(written) < asked:
        raise UserError(f"{asked - len(written)} of {asked} files were skipped.")


@app.command()
def score(
    results: Annotated[Path, typer.Argument(help="A file with each image_id and its caption.")],
    references: Annotated[str | None, typer.Argument(help=_DATASET_HELP)] = None,
    objects: Annotated[
        Path | None, typer.Option(help="COCO's instances.json: adds CHAIR and object recall.")
    ] = None,
    synonyms: Annotated[
        Path | None, typer.Option(help="For --objects: a word list in place of ours.")
    ] = None,
    per_image: Annotated[
        Path | None, typer.Option(help="Write each picture's scores to this CSV, the worst first.")
    ] = None,
    against: Annotated[
        Path | None, typer.Option(help="Other results for the same pictures: adds the differences.")
    ] = None,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Put the intervals into --json too.")
    ] = False,
    columns: ColumnsOption = None,
    as_json: JsonFlag = False,
) -> None:
    """BLEU, METEOR, ROUGE-L, CIDEr and Instance Coverage, on pycocoevalcap's scale; and CHAIR."""
    scores = paragen_lite.score(
        results, references, objects=objects, synonyms=synonyms, per_image=per_image,
        against=against, intervals=intervals or not as_json, columns=columns,
    )  # fmt: skip
    if as_json:
        print(json.dumps(scores))
        return

    def said(name: str, sign: str = "") -> str:
        value, low, high = (f"{scores[name + end]:{sign}.4f}" for end in ("", "_low", "_high"))
        return f"{value}  ({low} to {high})"

    names = [name for name in scores if f"{name}_low" in scores and "_difference" not in name]
    for name in names:
        line = f"{name:{max(8, *map(len, names))}} {said(name)}"
        if against:
            line += f"  against {scores[f'{name}_against']:.4f}: {said(f'{name}_difference', '+')}"
        print(line)
    print("In brackets: 95% intervals over the pictures.", file=sys.stderr)


@app.command()
def inspect(
    dataset: DatasetArgument, columns: ColumnsOption = None, as_json: JsonFlag = False
) -> None:
    """What was read from a data set, and what was skipped and why."""
    data = _read(dataset, columns=columns)
    if as_json:
        examples = [{"id": e.id, "split": e.split, "texts": e.texts} for e in data.examples]
        skipped = [asdict(fault) for fault in data.skipped]
        print(json.dumps({"splits": data.sizes, "examples": examples, "skipped": skipped}))
        return
    print(f"{data.name}:", ", ".join(f"{count} {split}" for split, count in data.sizes.items()))
    for kind in ("captions", "paragraphs"):
        print(f"{sum(len(getattr(example, kind)) for example in data.examples)} {kind}")
    _print_skipped(data.skipped[:_SKIPS_SHOWN])
    if len(data.skipped) > _SKIPS_SHOWN:
        print(f"... and {len(data.skipped) - _SKIPS_SHOWN} more, which --json lists")


@app.command()
def extract(
    dataset: DatasetArgument,
    profile: ProfileOption = "lite",
    motion_weights: MotionOption = None,
    regions: RegionsOption = None,
    columns: ColumnsOption = None,
    device: DeviceOption = None,
    precision: ExtractionPrecisionOption = None,
) -> None:
    """Find the regions of pictures or videos. An interrupted run goes on where it stopped."""
    data = _read(dataset, regions, columns) if regions or columns else dataset
    found = paragen_lite.extract(
        data, profile=profile, motion_weights=motion_weights, device=device, precision=precision
    )
    kind = "videos" if found.dataset.moving else "pictures"
    print(f"{len(found.dataset.examples)} {kind} have their regions in {found.store.folder}")
    _print_skipped(found.dataset.skipped)


@app.command()
def train(
    model: Annotated[str, typer.Argument(help="toms, nic or rtt-gan.")],
    out: Annotated[Path, typer.Option(help="A new folder, or that of an unfinished run.")],
    dataset: DatasetOption = "scenes",
    profile: ProfileOption = "lite",
    seed: int = 0,
    learning_rate: Annotated[float | None, typer.Option(help="In place of the profile's.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Of each stage.")] = None,
    changes: Annotated[
        list[str] | None,
        typer.Option("--set", help="Any other setting, as KEY=VALUE. An unknown one lists them."),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(help="An image encoder of timm or Hugging Face, by its name.")
    ] = None,
    setting: Annotated[
        str | None,
        typer.Option(help="RTT-GAN: fully (the default), semi, semi+fully or text-only."),
    ] = None,
    corpus: CorpusOption = None,
    captions: CaptionsOption = None,
    init_from: InitOption = None,
    batch_size: Annotated[
        int | None, typer.Option(help="In place of the profile's; over all processes.")
    ] = None,
    device: DeviceOption = None,
    precision: PrecisionOption = None,
    block_trigrams: Annotated[
        bool, typer.Option("--block-trigrams", help="It never writes three words in a row twice.")
    ] = False,
    self_critical: Annotated[
        bool, typer.Option("--self-critical", help="Add a last stage with CIDEr as the reward.")
    ] = False,
    motion_weights: MotionOption = None,
    regions: RegionsOption = None,
    columns: ColumnsOption = None,
) -> None:
    """Train one model, and keep its best epoch. The same command goes on with an unfinished run."""
    overrides = dict(change.partition("=")[::2] for change in changes or ())
    trained = paragen_lite.train(
        model, dataset, out, profile=profile, seed=seed,
        learning_rate=learning_rate, epochs=epochs, overrides=overrides, encoder=encoder,
        setting=setting, corpus=corpus, captions=captions, init_from=init_from,
        batch_size=batch_size, device=device, precision=precision,
        block_trigrams=block_trigrams, self_critical=self_critical, motion_weights=motion_weights,
        regions=regions, columns=columns,
    )  # fmt: skip
    best = max(epoch["validation"] for epoch in trained.about["history"])
    if _speaks():
        print(f"{out}: validation CIDEr {best:.4f}")


@app.command()
def fetch(
    name: Annotated[str, typer.Argument(help="flickr8k, stanford or coco.")],
    out: Annotated[Path | None, typer.Option(help="A folder in place of data/NAME.")] = None,
    mirror: Annotated[
        str | None, typer.Option(help="A web address under which the same files lie.")
    ] = None,
) -> None:
    """Download a public data set. The same command goes on with an interrupted download."""
    print(paragen_lite.fetch(name, out, mirror=mirror))


@app.command()
def init(
    folder: Annotated[Path, typer.Argument(help="Where your copy goes.")],
    student: Annotated[
        bool, typer.Option("--student", help="Leave out the exercises' solutions.")
    ] = False,
    install_from: Annotated[
        str, typer.Option(help="For Colab: the git URL or wheel that a lesson installs.")
    ] = "",
) -> None:
    """Copy the lessons into a folder of your own. No file in it is replaced."""
    print(paragen_lite.init(folder, student=student, install_from=install_from) / "notebooks")


@app.command()
def mark(
    folder: Annotated[Path, typer.Argument(help="Students' notebooks, or a folder for each.")],
    out: Annotated[Path, typer.Option(help="Each exercise's mark goes here.")] = Path("marks.csv"),
) -> None:
    """Mark students' notebooks with the original checks. This runs their code."""
    import pandas as pd

    marks = pd.DataFrame(paragen_lite.mark(folder, out=out))
    passed = marks.groupby(["student", "lesson"])["passed"]
    table = passed.agg(lambda own: f"{own.sum()}/{len(own)}").unstack(fill_value="-")
    asked = len(marks.drop_duplicates(["lesson", "exercise"]))
    table["total"] = marks.groupby("student")["passed"].sum().astype(str) + f"/{asked}"
    print(table.reset_index().to_string(index=False))
    print(f"The reason for each miss is in {out}.", file=sys.stderr)


@app.command()
def bench(
    as_json: JsonFlag = False,
    csv: Annotated[Path | None, typer.Option(help="Also write the table to this file.")] = None,
    profile: Annotated[
        str, typer.Option(help="The models' sizes: smoke, lite or paper.")
    ] = "paper",
    device: DeviceOption = None,
    precision: PrecisionOption = None,
) -> None:
    """Time the tuned path against the papers' recipe, on made-up data. Takes a few minutes."""
    report = paragen_lite.bench(profile=profile, device=device, precision=precision, csv=csv)
    if as_json:
        print(json.dumps(report))
        return
    print("{device} ({name}), {precision}: {matmul_gflops:.0f} GFLOP/s".format(**report))
    print(f"{'':16} batch    tuned/s  reference/s    gain  of matmul  peak MB")
    for case in report["cases"]:
        row = "{name:16} {batch:5} {tuned_per_s:10.2f} {reference_per_s:12.2f} {gain:6.1f}x"
        print((row + " {matmul_fraction:10.1%} {peak_mb:8.0f}").format(**case))


@app.command()
def tally(
    key: Annotated[Path, typer.Argument(help="The ballot_key.json that lesson 07 wrote.")],
    votes: Annotated[list[Path], typer.Argument(help="Files that the ballot saved, or folders.")],
    as_json: JsonFlag = False,
) -> None:
    """Count a class's votes on the ballot of lesson 07."""
    counted = paragen_lite.tally(key, votes)
    if as_json:
        print(json.dumps(counted))
    else:
        print("voters: {voters}, votes: {votes}".format(**counted))
        for row in counted["models"]:
            interval = "95% interval {low:.1f} to {high:.1f}"
            interval = (
                "too few voters or pictures for an interval" if row["low"] is None else interval
            )
            print(("{model:18} {share:5.1f}%  (" + interval + ")").format(**row))
    if counted["skipped"]:
        raise UserError("\n".join(["These files were not counted:", *counted["skipped"]]))


def _speaks() -> bool:
    """Of torchrun's processes, only the first."""
    return int(os.environ.get("WORLD_SIZE", 1)) == 1 or os.environ.get("RANK") == "0"


def _read(source: str, regions: Path | None = None, columns: str | None = None) -> Dataset:
    dataset = paragen_lite.read_dataset(source, regions=regions, columns=columns)
    for note in dataset.notes:
        print(note, file=sys.stderr)
    return dataset


def _print_skipped(skipped: Sequence[Skipped]) -> None:
    for fault in skipped:
        print(f"skipped {fault.where}: {fault.why}")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a file name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s", level="WARNING" if _speaks() else "ERROR")
    atexit.register(gc.freeze)  # or Python spends a second on sweeping PyTorch's objects
    try:
        app()
    except (UserError, OSError) as error:  # OSError: a full disk, or a folder that is not ours
        sys.exit(f"paragen-lite: {error}")
