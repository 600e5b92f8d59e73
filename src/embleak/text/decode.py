"""A file's bytes as text, or a refusal that says what the file is."""

from pathlib import Path

from embleak.errors import InputError

_EXPORT = "Export it as plain text (.txt) first."
_SIGNATURES = {
    b"%PDF-": f"is a PDF file. {_EXPORT}",
    b"PK\x03\x04": f"is an EPUB, Word, Excel or other zip file. {_EXPORT}",
    b"\xd0\xcf\x11\xe0": f"is a Word or Excel file. {_EXPORT}",
    b"{\\rtf": f"is an RTF file. {_EXPORT}",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first.",
    b"version https://git-lfs": "is a Git LFS pointer, not the text. Run `git lfs pull` first.",
}
_UNREAD_SUFFIXES = {".pdf": "a PDF", ".epub": "an EPUB", ".doc": "a Word", ".docx": "a Word"}
_CONTROL_CHARACTERS = [chr(code) for code in (*range(1, 9), *range(14, 26), *range(28, 32))]


def refuse_other_formats(path: Path) -> None:
    with path.open("rb") as file:
        head = file.read(32)
    if kind := _UNREAD_SUFFIXES.get(path.suffix.lower()):
        raise InputError(f"{path} is {kind} file. {_EXPORT}")
    for signature, reason in _SIGNATURES.items():
        if head.startswith(signature):
            raise InputError(f"{path} {reason}")


def read_text(path: Path, encoding: str | None) -> str:
    """The text with plain newlines. The encoding is never guessed: a wrong one changes words."""
    try:
        text = path.read_text(encoding=encoding or "utf-8")
    except LookupError as error:
        raise InputError(f"Unknown encoding '{encoding}'. Try cp1252 or utf-16.") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is binary, or text that is not in {encoding or 'UTF-8'}. If it is text, name "
            "its encoding with --encoding: Windows usually saves cp1252 or utf-16."
        ) from error
    if "\0" in text or sum(map(text.count, _CONTROL_CHARACTERS)) > len(text) / 20:
        raise InputError(
            f"{path} is binary, not text. If it is UTF-16 text, add --encoding utf-16-le."
        )
    return text.removeprefix("\ufeff")
