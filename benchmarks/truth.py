"""How true the paragraphs about real photos are. It writes figures/truth/.

    python -m benchmarks.truth objects PATH/coco-objects [MODEL...]
    python -m benchmarks.truth published PATH/scores/chair
    python -m benchmarks.truth questions PATH/coco-objects FOLDER
    python -m benchmarks.truth labels FOLDER
    python -m benchmarks.truth videos PATH/msvd

`objects` gives CHAIR, and `published` the same for LLaVA's texts. `questions` writes 40 photos and
their sentences into FOLDER, shuffled and without the models' names; a judge fills in each label,
and `labels` counts them. A sentence is false if anything that it states is not so, and empty if it
would be true of any such object. What a model wrote is kept in runs/truth/, so a run can go on.
Delete a model's file there when its code changes. New shipped weights get a new file by themselves.
"""

import json
import random
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from benchmarks.results import save_table
from paragen_lite import describe, read_dataset
from paragen_lite.api.vlms import VlmDescriber
from paragen_lite.cache import checksum
from paragen_lite.data.instances import read_instances
from paragen_lite.data.media import find_media
from paragen_lite.data.records import Example
from paragen_lite.experiments.extractors import extraction_hardware
from paragen_lite.experiments.tables import Results, long_table, summary_table
from paragen_lite.extensions.grounded.plain import describe_plainly
from paragen_lite.extensions.grounded.things import SURE, detect
from paragen_lite.metrics.coverage import instance_coverage, repetition_scores
from paragen_lite.metrics.hallucination import ObjectWords, object_scores
from paragen_lite.metrics.intervals import mean_score, ratio_score
from paragen_lite.metrics.overlap import overlap_scores
from paragen_lite.metrics.results import place_results, read_results
from paragen_lite.regions import networks
from paragen_lite.training.checkpoints import PRETRAINED, WEIGHTS

OUT, KEPT = Path(__file__).parents[1] / "figures" / "truth", Path("runs/truth")
LIST = "detector's list"
MODELS = (LIST, "toms", "rtt-gan", "vlm", "grounded")
LABELS, JUDGED = ("true", "false", "empty"), 40
Writer = Callable[[Sequence[Example]], list[list[str]]]


def writer(model: str) -> Writer:
    device, dtype = extraction_hardware(None, None, many=False)

    def labels(photos: Sequence[Example]) -> list[list[str]]:
        found = (detect(networks.detector(device), photo.picture()) for photo in photos)
        return [list({f"{d.name}.": 0 for d in own if d.score >= SURE}) for own in found]

    def plainly(photos: Sequence[Example]) -> list[list[str]]:  # several at once, for speed
        vlm = VlmDescriber(model, None, device, dtype).vlm
        return describe_plainly(vlm, [photo.picture() for photo in photos])

    def described(files: Sequence[Example]) -> list[list[str]]:
        results = describe([file.id for file in files], model=model)
        return [[sentence["text"] for sentence in own["sentences"]] for own in results]

    return {LIST: labels, "vlm": plainly}.get(model, described)


def written(name: str, write: Writer, files: Sequence[Example]) -> list[list[str]]:
    weights = f"-{checksum(PRETRAINED[name] / WEIGHTS)}" if name in PRETRAINED else ""
    path = KEPT / f"{name}{weights}.jsonl"
    KEPT.mkdir(parents=True, exist_ok=True)
    path.touch()
    texts = dict(map(json.loads, path.read_text().splitlines()))
    missing = [file for file in files if Path(file.id).name not in texts]
    for at in tqdm(range(0, len(missing), 20), name):
        batch = missing[at : at + 20]
        new = dict(zip((Path(file.id).name for file in batch), write(batch), strict=True))
        with path.open("a") as file:
            file.writelines(json.dumps(pair) + "\n" for pair in new.items())
        texts |= new
    return [texts[Path(file.id).name] for file in files]


def photos_in(folder: str) -> tuple[list[Example], list[set[str]]]:
    instances = read_instances(Path(folder, "instances.json"))
    paths = {path.name: path for path in Path(folder).glob("*/*")}
    return find_media(paths[photo.name] for photo in instances.photos)[0], instances.present


def save(name: str, results: Results, *differences: tuple[str, str]) -> None:
    present = [pair for pair in differences if all((own, 0) in results for own in pair)]
    summary = summary_table(results, present)
    for file, table in {name: long_table(results), f"{name}_intervals": summary}.items():
        save_table(table, OUT / f"{file}.csv")
    print(summary.round(1).to_string(index=False))


def objects(folder: str, *models: str) -> None:
    (photos, present), words, results = photos_in(folder), ObjectWords(), {}
    for model in models or MODELS:
        texts = [" ".join(own) for own in written(model, writer(model), photos)]
        results[model, 0] = object_scores(texts, present, words) | repetition_scores(texts)
    save("objects", results, ("grounded", "vlm"), ("grounded", LIST))


def published(folder: str) -> None:
    instances = read_instances(Path(folder, "instances.json"))
    placed = place_results(read_results(Path(folder, "results.json")), instances.photos)
    texts, present = [own.text for own in placed.values()], [instances.present[at] for at in placed]
    scores = object_scores(texts, present, ObjectWords()) | repetition_scores(texts)
    save("published", {("LLaVA-1.5", 0): scores})


def questions(folder: str, out: str) -> None:
    shuffler, key = random.Random(0), []
    photos = shuffler.sample(photos_in(folder)[0], 2 * JUDGED)[JUDGED:]  # see docs/truth.md
    texts = {model: written(model, writer(model), photos) for model in MODELS[1:]}
    Path(out).mkdir(parents=True)
    for number, photo in enumerate(photos):
        photo.picture().resize((768, 768)).save(Path(out, f"{number:02}.png"))
        # A paragraph stays whole, as "It is red" needs the sentence before it.
        order, rows = shuffler.sample(list(texts), len(texts)), []
        for letter, model in zip("ABCD", order, strict=True):
            rows += [(letter, sentence, "") for sentence in texts[model][number]]
            key.append((number, letter, model))
        table = pd.DataFrame(rows, columns=["paragraph", "sentence", "label"])
        table.to_csv(Path(out, f"{number:02}.csv"), index=False)
    pd.DataFrame(key, columns=["photo", "paragraph", "model"]).to_csv(KEPT / "key.csv", index=False)


def labels(folder: str) -> None:
    files = sorted(Path(folder).glob("[0-9][0-9].csv"))
    rows = pd.concat(pd.read_csv(file, dtype=str).assign(photo=int(file.stem)) for file in files)
    assert rows["label"].isin(LABELS).all(), f"Each label must be one of {LABELS}."
    rows = rows.merge(pd.read_csv(KEPT / "key.csv"))
    counts = pd.crosstab([rows["model"], rows["photo"]], rows["label"])
    counts = counts.reindex(columns=sorted(LABELS), fill_value=0)  # a label may go unused
    save_table(counts.reset_index(), OUT / "sentences_by_photo.csv")
    results = {
        (str(model), 0): {label: ratio_score(own[label], own.sum(axis=1)) for label in LABELS}
        | {"distinct_sentences": mean_score(own.sum(axis=1))}
        for model, own in counts.groupby("model")
    }
    save("sentences", results, ("grounded", "vlm"))


def videos(folder: str) -> None:
    """The references are single captions, so the overlap is that of the first sentence."""
    clips = read_dataset(folder).examples
    files = find_media(clip.file for clip in clips if clip.file)[0]
    model = VlmDescriber("grounded", None, *extraction_hardware(None, None, many=False)).grounded

    def middle(own: Sequence[Example]) -> list[list[str]]:
        return [[sentence.text for sentence in model.write(clip.picture())] for clip in own]

    references, results = [clip.texts for clip in clips], {}
    for name, write in {"middle frame": middle, "four frames": writer("grounded")}.items():
        texts = written(name, write, files)
        whole = [" ".join(own) for own in texts]
        first = overlap_scores([own[0] for own in texts], references)
        results[name, 0] = {f"{metric}_first": score for metric, score in first.items()}
        results[name, 0] |= {"IC": instance_coverage(whole, references), **repetition_scores(whole)}
    save("videos", results, ("four frames", "middle frame"))


if __name__ == "__main__":
    commands = objects, published, questions, labels, videos
    {own.__name__: own for own in commands}[sys.argv[1]](*sys.argv[2:])
