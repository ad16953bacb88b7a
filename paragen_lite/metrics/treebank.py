"""Penn Treebank tokens without Java: what pycocoevalcap's tokenizer makes of ordinary English.

The rules follow what that program writes, oddities and all, since published scores rest on them.
At each place the rule that sees the most text wins, and of equals the first.
"""

import re
from collections.abc import Iterator, Sequence


def _any_case(words: str) -> str:
    return f"(?i:{'|'.join(words.split())})"


def _capitalised(words: str) -> str:
    return f"(?=[A-Z]){_any_case(words)}"


# Abbreviations keep their full stop. Those that may end a sentence part from a letter after it.
_TITLE = _any_case(
    "adj adm adv alex assoc asst atty attys ave brig capt cf cie cmdr col comdr cpl dept det dr "
    "drs elec ens ft gen gov govs hon insp invt jos lieut lt maj messrs mlle mme mr mrs ms msgr mt "
    "natl pfc ph pres prof profs pvt rep reps rev sen sens sfc sgt spc st ste supt supts treas vs "
    "wm m(?-i:[ft])g"
)
_ENDING = _any_case(
    "al ala apr ariz assn aug bancorp bhd bldg blvd bros calif co colo conn corp cos ct dak dec "
    "esq est etc ext feb fla fri ga inc ind intl jan jr jul jun kan kans ky ltd mar md mich minn "
    "mo mon mont neb nev nov oct okla penn plc rd rt sep sept seq sq sr sys tel tenn thu thurs tue "
    r"tues univ va vt wed wis wisc wyo pp?t(?-i:[ey])s? ph\.d ed\.d"
)
_STATE = _capitalised("ark az del ill la mass miss ore pa tex wash")
_BEFORE_NUMBER = _any_case("art ca fig figs no nos op pp prop")
_FILE_TYPE = _any_case(
    "bat bmp c cgi class cpp dll doc docx exe gif gz h htm html jar java jpeg jpg mov mp3 pdf php "
    "pl png ppt ps py sql tar txt wav x xml zip"
)
# Before these, "B." is a letter and a full stop, and no initial. Even in the next text.
_OPENER = _capitalised(
    "a about according additionally after an as at but earlier he her here however if in it last "
    "many more now once one other our she since so some such that the their then there these they "
    r"this we what when while yet you mr\. ms\."
)

_ACCENTED = "À-ÖØ-öø-ž"
_LETTER, _ALNUM = f"[A-Za-z{_ACCENTED}]", f"[A-Za-z{_ACCENTED}0-9]"
_WORD = rf"{_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*"  # also "door.The"
_PART = rf"(?:[dDoOlL]['’]{_ALNUM})?{_ALNUM}+"  # also "o'clock"
_COMPOUND = rf"{_PART}(?:[-_]{_PART})*"
_ACRONYM = r"[A-Za-z](?:\.[A-Za-z])+"
_HYPHENATED = rf"[A-Za-z0-9][A-Za-z0-9.,]*(?:-(?:{_ACRONYM}\.|[A-Za-z0-9]+))+"  # "3.5-inch"
_FIRM = r"[A-Z]+(?:[&+][A-Z]+)+"
_SIDE = r"[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_CLITIC, _NOT = "['’](?i:[msd]|re|ve|ll)", "(?i:n['’]t)"

# The first group is the token. What follows it counts as seen, and is read again.
_RULES = [
    re.compile(rule)
    for rule in (
        r"(?i)(can(?=not)|gon(?=na)|wan(?=na)|got(?=ta)|lem(?=me)|gim(?=me))(?:not|..)",
        r"(?i)('t)(?:is|was)",
        rf"({_WORD}){_CLITIC}",
        rf"([A-Za-z]*[A-MO-Za-mo-z]){_NOT}",
        rf"({_WORD})",
        r"(?i)(['’](?:n['’]|em|till?|cause|[2-9]0s))",
        r"(?i)('n)\s|(’n)",
        r"(['’]\d\d)\s",
        rf"((?i:ol|somethin|dunkin|[dlj])['’])|([yY]['’]){_LETTER}",
        r"(?i)(c'mon|e'er|s'mores|ev'ry|li'l|nat'l|nor'easter|cont'd\.|c['’]est|cap['’]n|o['’]o)",
        r"(?i)(-[lr][rsc]b-)",  # a bracket in a text that was tokenized before
        rf"([A-HJ-XZn]['’]{_LETTER}{{2,}})",
        rf"({_LETTER}+[aeiouyAEIOUY]['’][aeiouA-Z]{_LETTER}*)",  # "ma'am"
        rf"({_CLITIC})(?:[^A-Za-z]|(?<=’.)|(?<=’..))",
        rf"({_NOT})",
        r"(\d{1,2}[-/]\d{1,2}[-/]\d{2,4})",
        r"([-+]?(?:\d*(?:[.:,]\d+)+|\d+))",
        r"((?:\d{1,4}[- ])?\d{1,4}/\d{1,4})",
        r"((?:\(\d{2,3}\) ?|\+{0,2}(?:\d{2,4}[- ])?\d{2,4}[- ])\d{3,4}[- ]?\d{3,5})",  # telephone
        rf"({_SIDE}(?:/{_SIDE}){{1,2}})",
        rf"((?:{_ENDING}|{_STATE})\.)(?s:.{{0,2}})",
        rf"([A-Za-z])\.\s+{_OPENER}\s",
        rf"((?:{_TITLE}|{_ACRONYM}|[A-Za-z])\.)",
        rf"({_BEFORE_NUMBER}\.)\s?\d",
        *(rf"({word}\.)[,;:]" for word in (_WORD, _COMPOUND, _HYPHENATED, _FIRM)),
        *(f"({word})" for word in (_COMPOUND, _HYPHENATED, _FIRM)),
        rf"({_ALNUM}+(?:\.{_ALNUM}+)*\.{_FILE_TYPE})[\s.,?!]",
        rf"([A-Z]*\$|#{_LETTER}+|#+|\*+|_+|[?!]+|-+|<[a-z]+>)",
        r"([:;=]['*o-]?[()DPdpO\[\]{|])[^A-Za-z0-9]",  # a smiley
        r"(\.{3,5}|\.(?: \.){2,4}|''|[`‘’“”]{1,2}|[^ ])",
    )
]
_PLAIN = re.compile(r"(?!(?i:cannot|gonna|wanna|gotta|lemme|gimme))([A-Za-z]+) ")  # for speed
_SPELLINGS = str.maketrans(
    {"(": "-lrb-", ")": "-rrb-", "£": "#", "€": "$", "¢": "cents", "½": "1/2", "¼": "1/4"}
    | {"¾": "3/4", " ": "\N{NO-BREAK SPACE}", "–": "--", "—": "--", "…": "...", '"': "''"}
    | {"“": "``", "”": "''", "‘": "`"}
)
_BRACKETS = {"[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}

_DOMAIN = r"\.(?i:com|net|org|edu)"
_NO_MARKUP = ("<unk>", "<unknown>")
_UNKNOWN = re.compile(
    rf"[^!-~{_ACCENTED}‘’“”´–—…£€¥¢°×½¼¾¡¿•©®™]"  # other scripts, emoji, control characters
    r"|[\\^]|.[<>@]|[<>@].|&#?\w+;"  # markup and e-mail
    rf"|://|(?i:www\.)|{_DOMAIN}/|[^A-Za-z.,\"'(].*{_DOMAIN}"  # sites, but for a plain name.com
    r"|(?i:[cf]#|c\+\+|s&[lp]\w*[-s]|-u\.[sk](?!\.))"  # names with rules of their own
    r"|\w[‘`]\w|’'\w"  # mistyped apostrophes
    r"|[-'=~x]_[-'=~x]|\([-'=~x][_.-]?[-'=~x]\)"  # faces
)


def unknown_part(text: str) -> str | None:
    """The first word of a text that these rules may split in another way than Java's, if any."""
    words = (word for word in text.split() if word not in _NO_MARKUP)
    return next(filter(_UNKNOWN.search, words), None)


def tokenize(lines: Sequence[str]) -> list[str]:
    """Each line in lower case, with a space between its tokens. Punctuation is still there."""
    tokens = _tokens("".join(f"{line}\n" for line in lines))
    return [line.strip(" ") for line in " ".join(map(_spelled, tokens)).split("\n")[:-1]]


def _tokens(text: str) -> Iterator[str]:
    at = 0
    while at < len(text):
        if text[at] == " ":
            at += 1
            continue
        matches = filter(None, (rule.match(text, at) for rule in _RULES))
        best = _PLAIN.match(text, at) or max(matches, key=re.Match.end)
        token = best[best.lastindex or 0]
        yield token
        at += len(token)


def _spelled(token: str) -> str:
    if re.fullmatch(rf"{_CLITIC}|{_NOT}|[`‘’“”]+", token):
        token = token.replace("’", "'")
    elif re.fullmatch(r"\.[. ]+|-{3,4}", token):
        token = "..." if token[0] == "." else "--"
    return _BRACKETS.get(token, token).translate(_SPELLINGS).lower()
