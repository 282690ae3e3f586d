"""Text for the tiny language model: a default that needs no download, the learner's own file, and characters as ids."""

import codecs
import re
import unicodedata
from pathlib import Path

import torch
from torch import Tensor

__all__ = ["Vocabulary", "default_text", "random_windows", "read_text", "split_text", "spread_windows", "tick_labels"]

_MOST_BYTES = 100_000_000
# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
    "utf-8": (codecs.BOM_UTF8,),
}
_CONTROLS = "".join(chr(code) for code in range(32) if chr(code) not in "\t\n\v\f\r\x1b")


def default_text() -> str:
    """Python's own help pages, one paragraph a line. Repeats are dropped, or held-out text would be trained on."""
    from pydoc_data.topics import topics

    paragraphs = (" ".join(part.split()) for name in sorted(topics) for part in re.split(r"\n\s*\n", topics[name]))
    return "\n".join(dict.fromkeys(filter(None, paragraphs)))


def read_text(path: str | Path) -> str:
    """Read a UTF-8, UTF-16 or Windows-1252 file, with any line endings. A ValueError says why a file will not do."""
    path = Path(path)
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError(f"{path} is over 100 MB. Keep a part of it: 1 MB is plenty for this model.")
        data = path.read_bytes()
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}.") from None
    text = _decode(data, path).replace("\ufeff", "").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise ValueError(f"{path} is empty. Put some text in it, or delete it to use the default text.")
    return unicodedata.normalize("NFC", text)  # so that "é" is one character, however it was typed


def _decode(data: bytes, path: Path) -> str:
    encoding = _guess_encoding(data)
    start = data[:1_000_000].decode(encoding, errors="replace")
    if "\0" in start or sum(map(start.count, _CONTROLS)) > max(1, len(start) / 100):
        raise ValueError(f"{path} looks like a binary file: some bytes are not text. Save it as plain text, in UTF-8.")
    # Almost any bytes decode as Windows-1252, but the languages that it serves are mostly ASCII.
    if encoding == "windows-1252" and 4 * sum(map(len, re.findall(r"[^\x00-\x7f]{3,}", start))) > len(start):
        raise ValueError(f"{path} is not in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding).count("\n") + 1
        raise ValueError(f"Line {line} of {path} is not valid {encoding.upper()}. Save it again as UTF-8.") from None


def _guess_encoding(data: bytes) -> str:
    for encoding, marks in _MARKS.items():
        if data.startswith(marks):
            return encoding
    start = data[:1_000_000]
    if b"\0" in start:  # UTF-16 with no mark has spaces and line ends, but only in the right byte order
        readings = {order: start.decode(order, errors="replace") for order in ("utf-16-le", "utf-16-be")}
        spaces, order = max((sum(map(reading.count, " \r\n")), order) for order, reading in readings.items())
        # In any other encoding, a stray zero byte spells one such space among many that are a single byte.
        if 8 * spaces > start.count(b" ") and "\ufffd" not in readings[order][:-1]:
            return order
    # Other encodings rarely spell a UTF-8 character by chance, so a file with many of them is UTF-8, if damaged.
    valid = data.decode("utf-8", errors="ignore")
    broken_bytes = len(data) - len(valid.encode())
    wide_characters = len(valid) - len(valid.encode("ascii", errors="ignore"))
    return "utf-8" if broken_bytes <= wide_characters else "windows-1252"


class Vocabulary:
    """The distinct characters of a text. A character's id is its place in `characters`."""

    def __init__(self, text: str) -> None:
        self.characters = sorted(set(unicodedata.normalize("NFC", text)))
        self._ids = {character: index for index, character in enumerate(self.characters)}

    def __len__(self) -> int:
        return len(self.characters)

    def encode(self, text: str) -> Tensor:
        """A string to its ids, (T,)."""
        text = unicodedata.normalize("NFC", text)
        if not text:
            raise ValueError("The text is empty: the model needs at least one character to read.")
        if unseen := sorted(set(text) - self._ids.keys()):
            listed = ", ".join(map(repr, unseen[:10]))
            raise ValueError(f"The model has never seen {listed}. Use only characters that occur in its text.")
        return torch.tensor([self._ids[character] for character in text])

    def decode(self, ids: Tensor) -> str:
        """Ids, (T,), back to a string."""
        return "".join(self.characters[index] for index in ids.tolist())


def split_text(ids: Tensor, window: int) -> tuple[Tensor, Tensor]:
    """Nine tenths to train on, and the last tenth to hold out. Each must fill one `window` of tokens."""
    held_out = len(ids) // 10
    if held_out < window:
        raise ValueError(
            f"The text is too short for the model's context: it has {len(ids):,} characters and needs "
            f"at least {10 * window:,}, as a tenth is held out. The model learns best from 100,000 or more."
        )
    return ids[:-held_out], ids[-held_out:]


def random_windows(ids: Tensor, count: int, length: int) -> Tensor:
    """`count` runs of `length` consecutive ids, each from a random place: (count, length)."""
    windows = _every_window(ids, length)
    return windows[torch.randint(len(windows), (count,))]


def spread_windows(ids: Tensor, count: int, length: int) -> Tensor:
    """The same, but evenly spaced from the start to the end, so that every model sits the same test."""
    windows = _every_window(ids, length)
    return windows[torch.linspace(0, len(windows) - 1, count, dtype=torch.float64).long()]


def _every_window(ids: Tensor, length: int) -> Tensor:
    if len(ids) < length:
        raise ValueError(f"The text is too short for a window of {length}: it has {len(ids):,} characters.")
    return ids.unfold(0, length, 1)  # a view, with nothing copied


def tick_labels(text: str) -> list[str]:
    """A visible label for each character: a sign for white space, and the code point where the font has no shape."""
    from matplotlib import font_manager

    font = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    shown = text.translate(str.maketrans(" \n\t", "␣↵→"))
    return [c if c.isprintable() and font.get_char_index(ord(c)) else f"U+{ord(c):04X}" for c in shown]
