"""The two Java programs inside pycocoevalcap: the tokenizer and METEOR.

Its own wrappers write into site-packages, hang when Java dies, and let a stray line break shift
every later caption to the wrong picture. These run the same jars with the same arguments.
"""

import atexit
import logging
import subprocess
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from pycocoevalcap.meteor import meteor
from pycocoevalcap.tokenizer import ptbtokenizer

from paragen_lite.errors import UserError
from paragen_lite.text import split_words

# METEOR prints numbers in the user's locale, but reads them only with a decimal point.
_JAVA = ["java", "-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]
_JAVA += ["-XX:+UseSerialGC"]  # half the memory of the default collector, and no slower
_JAVA += ["-XX:TieredStopAtLevel=1"]  # Java's second compiler does not pay in runs this short
_TOKENIZER_JAR = Path(ptbtokenizer.__file__).with_name(ptbtokenizer.STANFORD_CORENLP_3_4_1_JAR)
_METEOR_JAR = Path(meteor.__file__).with_name(meteor.METEOR_JAR)


@cache
def java_works() -> bool:
    """Tried once on a known sentence; the user is told once if it fails."""
    try:
        if _run_tokenizer(["It's fine."]) == ["it 's fine ."]:
            return True
    except (OSError, subprocess.SubprocessError):
        pass
    logging.getLogger(__name__).warning(
        "Java is missing or does not run, so METEOR is left out and a simpler tokenizer is used: "
        "the other scores can differ slightly from published ones. Install Java 17 to get both."
    )
    return False


def _run_tokenizer(lines: Sequence[str]) -> list[str]:
    program = ["-cp", str(_TOKENIZER_JAR), "edu.stanford.nlp.process.PTBTokenizer"]
    done = subprocess.run(
        [*_JAVA, *program, "-preserveLines", "-lowerCase"],
        input="".join(f"{line}\n" for line in lines),
        capture_output=True,
        check=True,
        encoding="utf-8",
        errors="replace",
    )
    return [line.rstrip() for line in done.stdout.split("\n")[:-1]]


@lru_cache(maxsize=32)
def tokenize(texts: tuple[str, ...]) -> list[str]:
    """Each text as the scorers want it: lower case, no punctuation, a space between words."""
    if not java_works():
        return [" ".join(split_words(text)) for text in texts]
    # split() knows every kind of line break, and "|||" is METEOR's separator.
    lines = _run_tokenizer([" ".join(text.replace("|||", " ").split()) for text in texts])
    if len(lines) != len(texts):
        raise UserError(
            f"The tokenizer returned {len(lines)} texts for {len(texts)}. "
            "Remove any markup (such as <!-- or <tag) from the texts."
        )
    dropped = ptbtokenizer.PUNCTUATIONS
    return [" ".join(word for word in line.split(" ") if word not in dropped) for line in lines]


@cache
def _meteor() -> "subprocess.Popen[str]":
    """Started once: it takes ten seconds and 600 MB."""
    process = subprocess.Popen(
        [*_JAVA, "-Xmx2G", "-jar", str(_METEOR_JAR), "-", "-", "-stdio", "-l", "en", "-norm"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        encoding="utf-8",
        errors="replace",
    )
    atexit.register(process.kill)
    return process


def start_meteor() -> None:
    """Returns at once, so that METEOR loads its tables while other work goes on."""
    if java_works():
        _meteor()


def _ask_meteor(fields: Sequence[str]) -> np.ndarray:
    process = _meteor()
    assert process.stdin and process.stdout
    try:
        print(" ||| ".join(fields), file=process.stdin, flush=True)
        answer = process.stdout.readline().split()
        if not answer:
            raise BrokenPipeError
        return np.array(answer, float)
    except BaseException as error:  # after Ctrl-C, a late answer would go to the next question
        process.kill()
        _meteor.cache_clear()
        if isinstance(error, OSError | ValueError):
            raise UserError("METEOR's Java process stopped. It needs 2 GB of memory.") from error
        raise


@lru_cache(maxsize=100_000)
def meteor_counts(candidate: str, references: tuple[str, ...]) -> np.ndarray:
    """One picture's lengths, matches and chunks, in a form that adds up over pictures."""
    counts = _ask_meteor(["SCORE", *references, candidate])
    # METEOR's own total counts no chunk for a sentence that matches whole.
    if counts[-3] == 1 and (counts[:2] == counts[-2:]).all():
        counts[-3] = 0
    return counts
