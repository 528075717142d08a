"""Python's messages, in the words that the user typed in R."""

import re
from collections.abc import Collection, Mapping

_CONSTANTS = {"True": "TRUE", "False": "FALSE", "None": "NULL"}
_PHRASES = {
    "censored=None (NULL in a formula)": "censored = NULL",
    ", not None.": ", and was not given.",
}
_OPTION_OF_A_COMMAND = re.compile(r" \(--[a-z-]+\)")
_QUOTED_OR_WORD = re.compile(r"""(?<!\w)'[^']*'(?!\w)|"[^"]*"|\w+""")


def as_in_r(message: str, spellings: Mapping[str, str], columns: Collection[str]) -> str:
    """`spellings` has R's name for each argument. The names of the user's `columns` and levels stay as they are."""

    def respelt(match: re.Match[str]) -> str:
        word = match[0].strip("'\"")
        known = spellings if word != match[0] else {**spellings, **_CONSTANTS}
        return match[0] if word in columns or word not in known else match[0].replace(word, known[word])

    for phrase, own in _PHRASES.items():
        message = message.replace(phrase, own)
    return _QUOTED_OR_WORD.sub(respelt, _OPTION_OF_A_COMMAND.sub("", message))
