"""The two Java programs inside pycocoevalcap: the tokenizer and METEOR.

Its own wrappers write into site-packages, hang when Java dies, and let a stray line break shift
every later caption to the wrong picture. These run the same jars with the same arguments.
"""

import atexit
import gzip
import itertools
import logging
import os
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from pycocoevalcap.meteor import meteor
from pycocoevalcap.tokenizer import ptbtokenizer

from paragen_lite.errors import UserError
from paragen_lite.metrics import paraphrases, treebank

# METEOR prints numbers in the user's locale, but reads them only with a decimal point.
_JAVA = ["java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]
_JAVA += ["-XX:+UseSerialGC"]  # half the memory of the default collector, and no slower
_JAVA += ["-XX:TieredStopAtLevel=1"]  # Java's second compiler does not pay in runs this short
_TOKENIZER_JAR = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
_METEOR_JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)
_PARAPHRASES = "data/paraphrase-en.gz"  # left to find it, the jar garbles a space in the path
_METEOR_COUNTS = 23
_FEW_LETTERS = 1_000_000  # for more, the whole table of paraphrases is no slower than an excerpt
_NO_REASON = ("\t", "Picked up")  # a stack's frames, and Java's echo of its options
_meteor_jobs = itertools.count()
Pair = tuple[str, tuple[str, ...]]  # a candidate and its references


@cache
def java_works() -> bool:
    """Tried once on a known sentence; the user is told once if it fails."""
    try:
        if _run_tokenizer(["It's fine."]) == ["it 's fine ."]:
            return True
    except (OSError, subprocess.SubprocessError):
        pass
    logging.getLogger(__name__).warning(
        "Java is missing or does not run, so METEOR is left out. Install Java 17 to get it."
    )
    return False


def _beside(jar: Path) -> dict[str, Any]:
    """How to start Java, which misreads a path with a colon, or with an accent outside UTF-8."""
    environment = os.environ | {"LC_ALL": "C.UTF-8"}
    return {"cwd": jar.parent, "env": environment, "encoding": "utf-8", "errors": "replace"}


def _run(jar: Path, program: Sequence[str], lines: Iterable[str]) -> list[str]:
    """What a program in a jar answers to these lines."""
    done = subprocess.run(
        [*_JAVA, "-cp", jar.name, *program],
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        check=True,
        **_beside(jar),
    )
    return [line.rstrip() for line in done.stdout.split("\n")[:-1]]


def _run_tokenizer(lines: Sequence[str]) -> list[str]:
    program = ["edu.stanford.nlp.process.PTBTokenizer", "-preserveLines", "-lowerCase"]
    return _run(_TOKENIZER_JAR, program, lines)


@lru_cache(maxsize=32)
def tokenize(texts: tuple[str, ...]) -> list[str]:
    """Each text as the scorers want it: lower case, no punctuation, a space between words."""
    # split() knows every kind of line break, and "|||" is METEOR's separator.
    lines = [" ".join(text.replace("|||", " ").split()) for text in texts]
    lines = _run_tokenizer(lines) if java_works() else _without_java(lines)
    if len(lines) != len(texts):
        raise UserError(
            f"The tokenizer returned {len(lines)} texts for {len(texts)}. "
            "Remove any markup (such as <!-- or <tag) from the texts."
        )
    dropped = ptbtokenizer.PUNCTUATIONS
    return [" ".join(word for word in line.split(" ") if word not in dropped) for line in lines]


def _without_java(lines: Sequence[str]) -> list[str]:
    for line in lines:
        if word := treebank.unknown_part(line):
            raise UserError(
                f"Without Java only ordinary English is scored, and the text that begins "
                f"{line[:60]!r} holds {word[:40]!r}. Install Java 17 to score it."
            )
    return treebank.tokenize(lines)


def _meteor_program(table: str) -> list[str]:
    return ["Meteor", "-", "-", "-stdio", "-l", "en", "-norm", "-a", table]


@cache
def _meteor() -> tuple["subprocess.Popen[str]", IO[bytes]]:
    """The process and its stderr. Started once: it takes ten seconds and 600 MB."""
    complaints = tempfile.TemporaryFile()  # noqa: SIM115 (an unread pipe could fill up)
    process = subprocess.Popen(
        [*_JAVA, "-Xmx2G", "-cp", _METEOR_JAR.name, *_meteor_program(_PARAPHRASES)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=complaints,
        **_beside(_METEOR_JAR),
    )
    atexit.register(process.kill)
    return process, complaints


def start_meteor() -> None:
    """Returns at once, so that METEOR loads its tables while other work goes on."""
    if java_works():
        _meteor()


def _question(candidate: str, references: Sequence[str]) -> str:
    return " ||| ".join(["SCORE", *references, candidate])


@lru_cache(maxsize=100_000)
def _ask_meteor(question: str) -> np.ndarray:
    (process, complaints), answer = _meteor(), ""
    assert process.stdin and process.stdout
    try:
        with suppress(OSError):  # it has ended, and may have printed why
            print(question, file=process.stdin, flush=True)
        answer = process.stdout.readline()
        return np.array(answer.split(), float).reshape(_METEOR_COUNTS)
    except ValueError:
        _meteor.cache_clear()
        with suppress(OSError):
            process.stdin.close()  # which ends it, if nothing else has
        answer += process.stdout.read()
        complaints.seek(0)
        said = answer + complaints.read().decode(errors="replace")
        raise UserError(_why_meteor_stopped(said)) from None
    except BaseException:  # after Ctrl-C, a late answer would go to the next question
        process.kill()
        _meteor.cache_clear()
        raise


def _why_meteor_stopped(said: str) -> str:
    lines = [line for line in said.splitlines() if line and not line.startswith(_NO_REASON)]
    if not lines:
        return "METEOR's Java process was killed, as when memory runs out. Free 2 GB, and retry."
    return (
        f"METEOR stopped. Java says: {' '.join(lines[:3])}\n"
        f"It needs Java 17, 2 GB of memory, and pycocoevalcap's files in {_METEOR_JAR.parent}."
    )


def _ask_with_excerpt(pairs: Sequence[Pair]) -> np.ndarray:
    """The same answers from a METEOR that loads only the paraphrases which these texts have."""
    texts = {text for candidate, references in pairs for text in (candidate, *references)}
    normalizer = ["edu.cmu.meteor.util.Normalizer", "en", "true"]  # what -norm runs
    table = _METEOR_JAR.parent / _PARAPHRASES
    with tempfile.TemporaryDirectory() as scratch:
        excerpt = Path(scratch, table.name)
        try:
            entries = paraphrases.entries_for(_run(_METEOR_JAR, normalizer, texts), table)
            excerpt.write_bytes(gzip.compress(b"".join(entries), compresslevel=1))
            questions = itertools.starmap(_question, pairs)
            answers = _run(_METEOR_JAR, _meteor_program(str(excerpt)), questions)
        except subprocess.CalledProcessError as error:
            raise UserError(_why_meteor_stopped(error.stdout + error.stderr)) from None
    return np.array([answer.split() for answer in answers], float)


def meteor_counts(pairs: Sequence[Pair], more_to_come: bool = False) -> np.ndarray:
    """Each picture's lengths, matches and chunks, in a form that adds up over pictures.

    An excerpt of the paraphrases takes two seconds each time, and all of them ten seconds once.
    So only a first small job gets an excerpt.
    """
    letters = sum(len(text) for candidate, references in pairs for text in (candidate, *references))
    if next(_meteor_jobs) == 0 and letters < _FEW_LETTERS and not more_to_come:
        counts = _ask_with_excerpt(pairs)
    else:
        counts = np.array([_ask_meteor(_question(*pair)) for pair in pairs])
    # METEOR's own total counts no chunk for a sentence that matches whole.
    counts[(counts[:, -3] == 1) & (counts[:, :2] == counts[:, -2:]).all(1), -3] = 0
    return counts
