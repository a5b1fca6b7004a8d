"""Bytes as text, and text as JSON."""

import codecs
import json
from contextlib import suppress
from decimal import Decimal
from typing import Any

NESTING_MAX = 32
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None)


def decode_text(raw: bytes) -> str:
    """UTF-8, UTF-16, UTF-32 or Windows-1252 bytes as text with plain newlines. Raises ValueError.

    `chunk_size=0` turns off guessing by language, so the first encoding that fits is used. A guess could change when
    a row is added, and the identities of the earlier rows with it.
    """
    from charset_normalizer import from_bytes

    encodings = [json.detect_encoding(raw).removesuffix("-sig"), "cp1252"]
    match = from_bytes(raw, steps=1, chunk_size=0, cp_isolation=encodings, preemptive_behaviour=False).best()
    if match is None or "\0" in str(match):
        raise ValueError("this is not a text file in UTF-8, UTF-16 or Windows-1252; save it as UTF-8 text")
    return str(match).replace("\ufeff", "").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def drop_cut_character(raw: bytes) -> bytes:
    """The start of a file, less an incomplete last character, which would make all of it read as Windows-1252."""
    decoder = codecs.getincrementaldecoder(json.detect_encoding(raw))()
    with suppress(UnicodeError):
        decoder.decode(raw)
    return raw.removesuffix(decoder.getstate()[0])


def parse_json(text: str | bytes) -> Any:
    """JSON with exact decimals. A bare NaN or Infinity reads as null. Raises ValueError."""
    try:
        return _DECODER.decode(text if isinstance(text, str) else text.decode(json.detect_encoding(text)))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except ArithmeticError:
        raise ValueError("the JSON holds a number of absurd size") from None
