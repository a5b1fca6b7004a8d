"""Text and JSON as people and programs really write them."""

import codecs
import json
from decimal import Decimal
from typing import Any

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
NESTING_MAX = 32
_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=lambda _: None)


def decode_text(raw: bytes) -> str:
    """UTF-8, UTF-16 or Windows-1252 bytes as text with plain newlines."""
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS if raw.startswith(mark)), None)
    if encoding is None and len(raw) > 1 and 0 in raw[:2]:
        encoding = "utf-16-le" if raw[0] else "utf-16-be"
    # The incremental decoders forgive a last character that is still being written.
    if encoding:
        text = codecs.getincrementaldecoder(encoding)("replace").decode(raw)
    else:
        try:
            text = codecs.getincrementaldecoder("utf-8")().decode(raw)
        except UnicodeDecodeError:
            text = raw.decode("cp1252", errors="replace")
    if "\0" in text:
        raise ValueError("this is not a text file; save it as CSV or JSON")
    return text.replace("\ufeff", "").rstrip("\x1a").replace("\r\n", "\n").replace("\r", "\n")


def parse_json(text: str | bytes) -> Any:
    """JSON with exact decimals. A bare NaN or Infinity reads as null. Raises ValueError."""
    try:
        return _DECODER.decode(text if isinstance(text, str) else text.decode(json.detect_encoding(text)))
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None
    except ArithmeticError:
        raise ValueError("the JSON holds a number of absurd size") from None
