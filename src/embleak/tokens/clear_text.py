"""What a file holds beside its vectors that gives the text away with no attack."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor

from embleak.tokens.containers import Entry

_IDS = re.compile(r"(input|token|piece|bpe|vocab)s?_?(id|ind)|(^|/)(tokens?|inputs?)(/|$)")
_TEXT = re.compile(r"text|sentence|word|token|content|piece")
# Words in a row that make a string text, and not a name or a label.
_PROSE = re.compile(r"\w+\W+\w+ \w+ \w+|[^\W\x00-\u0dff]{8}")


@dataclass(frozen=True)
class ClearText:
    """Holds no name from the file, so that a report can show it."""

    kind: str  # "token ids", "token strings" or "text"
    amount: int  # ids, strings or characters
    whole: bool  # enough to be most of the text that was encoded

    def __str__(self) -> str:
        return f"{self.amount:,} {'characters of text' if self.kind == 'text' else self.kind}"


def find_clear_text(found: Sequence[Entry], vectors: int) -> dict[str, ClearText]:
    """By where each is. Numbers in a name are shown as #."""
    numbers: dict[str, list[Tensor]] = defaultdict(list)
    strings: dict[str, list[str]] = defaultdict(list)
    strings["the arrays' names"] = list(
        {key for path, _ in found for key in path if _PROSE.search(key)}
    )
    for path, value in found:
        name = "/".join("*" if _PROSE.search(key) else re.sub(r"\d+", "#", key) for key in path)
        if isinstance(value, list):
            strings[name] += value
        elif not value.is_floating_point() or _IDS.search(name.lower()):
            numbers[name].append(value.flatten())
    clear = {}
    for name, arrays in numbers.items():
        if _are_token_ids(name.lower(), ids := torch.cat([a.double() for a in arrays]), vectors):
            clear[name] = ClearText("token ids", len(ids), 2 * len(ids) >= vectors)
    for name, texts in strings.items():
        named, prose = _TEXT.search(name.lower()), sum(len(t) for t in texts if _PROSE.search(t))
        changes = sum(one != other for one, other in pairwise(texts))  # A label repeats.
        if 2 * prose > (characters := sum(map(len, texts))):
            clear[name] = ClearText("text", characters, characters >= vectors)
        elif 2 * changes >= vectors and (named or len(set(texts)) > len(texts) ** 0.6):
            clear[name] = ClearText("token strings", len(texts), whole=True)
        elif named and not re.search(r"(id|name|izer)s?$", name.lower()) and characters >= vectors:
            clear[name] = ClearText("text", characters, whole=True)
    return clear


def summed(shards: Sequence[Mapping[str, ClearText]], sizes: Sequence[int]) -> dict[str, ClearText]:
    """For a release, from what each of its shards holds, and their numbers of vectors."""
    clear = {}
    for name in dict.fromkeys(name for shard in shards for name in shard):
        found = [(s[name], size) for s, size in zip(shards, sizes, strict=True) if name in s]
        whole = 2 * sum(size for one, size in found if one.whole) >= sum(sizes)
        clear[name] = ClearText(found[0][0].kind, sum(one.amount for one, _ in found), whole)
    return clear


def _are_token_ids(name: str, values: Tensor, vectors: int) -> bool:
    """Under any name, ids jump about. Masks, positions, offsets and labels take small steps."""
    if not len(values) or values.max() <= 1 or not values.frac().eq(0).all():
        return False
    steps = values[values != values.mode().values].diff().abs()
    jumps = len(steps) > 0 and steps.median() > 100
    return bool(jumps and (_IDS.search(name) or 2 * len(values) >= vectors)) or "input_ids" in name


def sentence(clear: Sequence[ClearText]) -> str:
    kinds = dict.fromkeys(found.kind for found in clear if found.whole)
    return f"It holds the text in the clear, as {' and '.join(kinds)}." if kinds else ""
