"""The running text of a TEI XML file."""

import re
from pathlib import Path

from lxml import etree

from embleak.errors import InputError, first_line

_BLOCKS = (
    "p ab lg head div sp speaker stage item cell label opener closer salute signed dateline "
    "byline trailer titlePart u"
).split()
# Page furniture, deleted words, and descriptions that the editor added.
_NOT_TEXT = ("fw", "del", "figDesc", "desc")
_PARAGRAPH = "\u2029"
_JOIN = "\u2060"


def read_tei(path: Path, encoding: str | None) -> str:
    """All `<text>` elements, with a blank line between blocks. The header is left out."""
    try:
        parser = etree.XMLParser(
            encoding=encoding,
            resolve_entities="internal",  # type: ignore[arg-type]
            no_network=True,
            remove_comments=True,
            remove_pis=True,
        )
        root = etree.fromstring(path.read_bytes(), parser)
    except (etree.XMLSyntaxError, LookupError) as error:
        raise InputError(f"{path} is not well-formed XML: {first_line(error)}.") from error
    texts = [text for text in root.iter("{*}text") if not list(text.iterancestors("{*}text"))]
    name = etree.QName(root).localname
    if not name.lower().startswith("tei") or not texts:
        raise InputError(
            f"{path} is XML with the root <{name}>, but not TEI with a <text> element. "
            "Convert it to TEI or to plain text."
        )
    flat = _PARAGRAPH.join(map(_flatten, texts))
    blocks = re.sub(rf"[ \t\n]*{_JOIN}[ \t\n]*", "", flat).split(_PARAGRAPH)
    return "\n\n".join(" ".join(block.split()) for block in blocks if block.strip())


def _flatten(element: etree._Element) -> str:
    """The element's text. Its notes come after its block, so that they do not cut a sentence."""
    notes: list[str] = []
    return _PARAGRAPH.join([_inline(element, notes), *notes])


def _inline(element: etree._Element, notes: list[str]) -> str:
    name = etree.QName(element).localname
    if name in _NOT_TEXT:
        return ""
    if name in ("lb", "pb", "cb"):
        return _JOIN if element.get("break") == "no" else " "
    if name in ("choice", "app"):  # Several readings of the same words: take the first.
        return _inline(element[0], notes) if len(element) else ""
    parts = [element.text or ""]
    for child in element:
        child_name = etree.QName(child).localname
        if child_name == "note":
            notes.append(_flatten(child))
        elif child_name in _BLOCKS:
            parts += [_PARAGRAPH, _flatten(child), _PARAGRAPH]
        else:
            parts.append(_inline(child, notes))
        parts.append(child.tail or "")
    text = "".join(parts)
    return f" {text} " if name in ("l", "s", "w") else text
