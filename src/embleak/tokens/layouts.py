"""Find the sequences of vectors among a file's arrays: padded, end to end, or one array each."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from embleak.errors import InputError
from embleak.tokens.containers import Entry

ONE_TABLE = "one table of vectors, with no sequences marked"
SENTENCE_VECTORS = (
    "One vector for each sentence is not supported yet. That does not make it harmless: published "
    "attacks recover much of a text from such vectors."
)

# What else a model returns, or a script keeps, in floating point.
_NOT_TOKENS = re.compile(r"pool|cls|sentence_?(emb|vec)|mask|logits|attentions|weights$")
_LAYER = re.compile(r"(?:hidden_states|layers?)\W?_?-?\d+$")
_MASK = re.compile(r"(?!.*(special|type|pad))(.*mask|arr_\d+$)")
_LENGTHS = re.compile(r"len|size|count|n(um)?_?tok")
_OWNER = re.compile(r"sent|seq|line|doc")


@dataclass(frozen=True)
class Layout:
    layers: list[list[Tensor]]  # for each layer that is stored, a (tokens, dim) tensor a sequence
    description: str


def in_order(key: str) -> list[str | int]:
    """Sort arr_10 after arr_9."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]+)", key))]


def names_a_role(name: str) -> bool:
    """Whether the name makes its array one of several layers, or something other than tokens."""
    return bool(_NOT_TOKENS.search(name.lower()) or any(map(_LAYER.search, name.split("/"))))


def find_layout(found: Sequence[Entry], where: str, *, stacks_layers: bool) -> Layout:
    """In a format that `stacks_layers`, a first axis that all arrays share is the layer."""
    arrays = {"/".join(path): value for path, value in found if isinstance(value, Tensor)}
    arrays = {name: arrays[name] for name in sorted(arrays, key=in_order)}
    floats = {name: array for name, array in arrays.items() if array.is_floating_point()}
    tables = {name: a for name, a in floats.items() if a.ndim > 1 and a.shape[-1] > 2}
    tables = {n: a for n, a in tables.items() if not _NOT_TOKENS.search(n.lower())} or tables
    if not tables:
        if any(array.ndim == 1 and len(array) > 2 for array in floats.values()):
            raise InputError(f"{where} has single vectors, not sequences. {SENTENCE_VECTORS}")
        raise InputError(f"{where} holds no sequences of floating-point vectors.")
    others = {name.lower(): array for name, array in arrays.items() if name not in tables}

    stacks = _stacks(tables, stacks_layers)
    if len({len(stack) for stack in stacks}) > 1:
        stacks = [stack for stack in stacks if len(stack) > 1]  # The last layer is there twice.
    blocks = [stack[0] for stack in stacks]
    if any(block.ndim > 3 for block in blocks):
        raise InputError(f"{where} has an array of {max(b.ndim for b in blocks)} axes or more.")
    if len(blocks) == 1 and blocks[0].ndim == 2:
        if lengths := _flat_lengths(len(blocks[0]), others):
            cut = [list(layer.split(lengths)) for layer in stacks[0]]
            return Layout(cut, "sequences end to end, with their lengths")
        return Layout([[layer] for layer in stacks[0]], ONE_TABLE)

    layers = [
        [rows for block in layer for rows in (block if block.ndim == 3 else [block])]
        for layer in zip(*stacks, strict=False)
    ]
    spans, how = _spans(layers[0], others)
    kind = "batches" if any(b.ndim == 3 and len(b) > 1 for b in blocks) else "an array a sequence"
    cut = [[rows[s] for rows, s in zip(layer, spans, strict=True) if s.stop] for layer in layers]
    return Layout(cut, kind + how)


def _stacks(tables: dict[str, Tensor], stacks_layers: bool) -> list[list[Tensor]]:
    """Each array or batch, as its layers."""
    named: dict[str, list[Tensor]] = defaultdict(list)
    for name, table in tables.items():
        named[_LAYER.sub("#", name)].append(table)
    firsts = {len(table) if table.ndim == 3 else 0 for table in tables.values()}
    stacked = stacks_layers and len(firsts) == 1 and all(name.isdigit() for name in tables)
    stacks = []
    for group in named.values():
        if len(group) > 1 and len({table.shape for table in group}) == 1:
            stacks.append(group)
        else:
            stacks += [list(t) if t.ndim == 4 or (stacked and t.ndim == 3) else [t] for t in group]
    return stacks


def _fields(arrays: dict[str, Tensor]) -> Iterator[tuple[str, list[Tensor]]]:
    """Arrays whose names differ only in numbers go together."""
    groups: dict[str, list[Tensor]] = defaultdict(list)
    for name, array in arrays.items():
        groups[re.sub(r"\d+", "0", name)].append(array)
    yield from groups.items()


def _flat_lengths(rows: int, others: dict[str, Tensor]) -> list[int] | None:
    """From lengths, offsets, or each row's sequence number."""
    whole = {
        name: a.long() for name, a in others.items() if a.ndim == 1 and not a.is_floating_point()
    }
    owners = [a for name, a in whole.items() if len(a) == rows and _OWNER.search(name)]
    for array in (array for array in whole.values() if 0 < len(array) < rows):
        ends = torch.cat([array, torch.tensor([0, rows])]).unique()
        if array.sum() == rows and array.min() >= 0:
            return [length for length in array.tolist() if length]
        if (
            array.diff().ge(0).all()
            and ends[0] == 0
            and ends[-1] == rows
            and len(array) > 1
            and (array[0] == 0 or array[-1] == rows)
        ):
            return list(ends.diff().tolist())
    if owners:
        lengths = torch.stack(owners).unique_consecutive(dim=1, return_counts=True)[1].tolist()
        return list(lengths) if len(lengths) < rows else None
    return None


def _spans(sequences: Sequence[Tensor], others: dict[str, Tensor]) -> tuple[list[slice], str]:
    """The part of each that is not padding, and how that is known."""
    widths = [len(rows) for rows in sequences]
    for name, arrays in _fields(others):
        if _MASK.match(name) and all(
            a.ndim in (1, 2) and a.eq(0).add(a.eq(1)).all() for a in arrays
        ):
            masks = [row for array in arrays for row in torch.atleast_2d(array)]
            if list(map(len, masks)) == widths and all(mask.any() for mask in masks):
                return list(map(_span, masks)), ", with a mask"
        if _LENGTHS.search(name):
            lengths = torch.cat([array.flatten() for array in arrays]).long().tolist()
            if len(lengths) == len(widths) and all(
                0 <= n <= w for n, w in zip(lengths, widths, strict=True)
            ):
                return [slice(0, length) for length in lengths], ", with lengths"
    spans = [
        slice(0, len(rows)) if rows[:1].any() and rows[-1:].any() else _span(rows.any(dim=1))
        for rows in sequences
    ]
    padded = [span.stop - span.start for span in spans] != widths
    return spans, ", padded with zeros" * padded


def _span(present: Tensor) -> slice:
    places = present.nonzero()[:, 0].tolist()
    return slice(places[0], places[-1] + 1) if places else slice(0, 0)
