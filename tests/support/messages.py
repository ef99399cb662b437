"""Checks the values that a message contains, independently of its sentence structure."""

import re

# pytest names tmp_path after the test, so that path contains keywords and numbers of its own.
TMP_PATH = re.compile(r"/pytest-of-[^/]+/pytest-\d+/(popen-gw\d+/)?[\w-]+")
TOKEN_START = r"(?:(?<![a-z0-9])(?<!\d\.)|(?![a-z0-9]))"
NUMBER_END = r"(?!(?<=\d)\.?\d)"


def has_terms(message: str | bytes, terms: str) -> bool:
    """Whether `message` contains all `terms`, in any order and in any case.

    `terms` lists regular expressions, separated by ", ". Each match must start at a token boundary and
    must not end inside a number: "5" matches neither "15" nor "50".
    """
    text = TMP_PATH.sub("", message.decode(errors="replace") if isinstance(message, bytes) else message)
    patterns = (f"{TOKEN_START}(?:{term}){NUMBER_END}" for term in terms.split(", "))
    return all(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)
