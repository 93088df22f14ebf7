"""Results' names, as the file systems that ignore case and accents' encodings compare them."""

import unicodedata


def folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
