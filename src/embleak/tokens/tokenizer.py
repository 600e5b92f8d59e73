"""Text to token ids and back, as the encoder's own tokenizer does it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from transformers import PreTrainedTokenizerFast

Ids = NDArray[np.int64]

# The tokenizer's output takes some hundred bytes a token until it is converted.
_CHARACTERS_PER_CALL = 100_000


@dataclass(frozen=True)
class Passage:
    """A stretch of text and its tokens, without the special tokens around them."""

    text: str
    ids: Ids
    spans: NDArray[np.int32]  # (tokens, 2): where each token starts and ends in `text`

    def cut(self, start: int, stop: int) -> Passage:
        """The passage of tokens `start` to `stop`."""
        left, right = self.spans[start, 0], self.spans[stop - 1, 1]
        return Passage(self.text[left:right], self.ids[start:stop], self.spans[start:stop] - left)


class Tokenizer:
    """A sequence is a passage's ids in a *frame* of special tokens, such as [CLS] ... [SEP]."""

    def __init__(self, tokenizer: PreTrainedTokenizerFast, limit: int) -> None:
        self._tokenizer = tokenizer
        self.limit = limit
        self.size = len(tokenizer)
        self.unknown: int = -1 if tokenizer.unk_token_id is None else tokenizer.unk_token_id
        self.special = [token for token in tokenizer.all_special_ids if token != self.unknown]
        self.padding: int = next(
            token
            for token in (tokenizer.pad_token_id, tokenizer.eos_token_id, 0)
            if token is not None
        )
        example = tokenizer("a", return_special_tokens_mask=True)
        ids = np.array(example["input_ids"], dtype=np.int64)
        inside = np.flatnonzero(np.array(example["special_tokens_mask"]) == 0)
        self.prefix, self.suffix = ids[: inside[0]], ids[inside[-1] + 1 :]
        self.frame_tokens: list[int] = [*self.prefix.tolist(), *self.suffix.tolist()]
        self.room = limit - len(self.frame_tokens)

    def frame(self, ids: Ids) -> Ids:
        return np.concatenate([self.prefix, ids, self.suffix])

    def unframe(self, sequence: Ids) -> Ids:
        return sequence[len(self.prefix) : len(sequence) - len(self.suffix)]

    def text_tokens(self, sequence: Ids) -> Ids:
        """A recovered sequence without its frame, which may lack its end if it was truncated."""
        whole = np.array_equal(sequence[len(sequence) - len(self.suffix) :], self.suffix)
        return self.unframe(sequence) if whole else sequence[len(self.prefix) :]

    def tokenize(self, texts: Iterable[str]) -> Iterator[Passage]:
        """One passage for each text, however long."""
        waiting = iter(texts)
        while part := list(_some(waiting)):
            encoded = self._tokenizer(part, add_special_tokens=False, verbose=False)
            for text, tokens in zip(part, encoded.encodings, strict=True):
                spans = np.array(tokens.offsets, dtype=np.int32).reshape(-1, 2)
                yield Passage(text, np.array(tokens.ids, dtype=np.int64), spans)

    def within_limit(self, passage: Passage) -> Iterator[Passage]:
        """The passage in pieces that the encoder can take, cut between words where possible."""
        start, count = 0, len(passage.ids)
        while start < count:
            stop = min(start + self.room, count)
            if stop < count:
                word_starts = np.flatnonzero(
                    ~self.continues_word[passage.ids[start + 1 : stop + 1]]
                )
                stop = start + 1 + int(word_starts[-1]) if len(word_starts) else stop
            yield passage if stop - start == count else passage.cut(start, stop)
            start = stop

    def word_starts(self, ids: Ids) -> Ids:
        """The places of the tokens that begin a word. Each mark is a word of its own."""
        joined = self.continues_word[ids]
        joined[1:] &= self._in_word[ids[:-1]]
        joined[:1] = False
        return np.flatnonzero(~joined)

    def decode(self, passages: Sequence[Ids]) -> list[str]:
        """Text as the encoder sees it: for an uncased one, in lower case and without accents."""
        backend = self._tokenizer.backend_tokenizer
        texts = backend.decode_batch([ids.tolist() for ids in passages], skip_special_tokens=False)
        # WordPiece leaves its mark on a first token that continues a word.
        mark = getattr(backend.model, "continuing_subword_prefix", None) or ""
        return [text.removeprefix(mark) for text in texts]

    def normalise(self, texts: Sequence[str]) -> list[str]:
        return self.decode([passage.ids for passage in self.tokenize(texts)])

    @property
    def lower_cases(self) -> bool:
        return len(set(self.normalise(["The", "the"]))) == 1

    @cached_property
    def pieces(self) -> list[str]:
        """What each token adds to the text before it. One that begins a word adds a space too."""
        (anchor,) = (passage.ids for passage in self.tokenize(["a"]))
        (lead,) = self.decode([anchor])
        texts = self.decode([np.append(anchor, token) for token in range(self.size)])
        return [text[len(lead) :] for text in texts]

    @cached_property
    def continues_word(self) -> NDArray[np.bool_]:
        return np.array([piece[:1].isalnum() for piece in self.pieces])

    @cached_property
    def _in_word(self) -> NDArray[np.bool_]:
        return np.array([piece[-1:].isalnum() for piece in self.pieces])

    @cached_property
    def in_text(self) -> NDArray[np.bool_]:
        """Tokens that some text produces, which reserved slots such as [unused7] are not."""
        alone = self.tokenize(self.pieces)
        possible = np.array([token in passage.ids for token, passage in enumerate(alone)])
        reserved = np.array([piece.strip()[:1] in tuple("[<") for piece in self.pieces])
        return possible | ~reserved  # type: ignore[no-any-return]


def _some(texts: Iterator[str]) -> Iterator[str]:
    room = _CHARACTERS_PER_CALL
    for text in texts:
        yield text
        if (room := room - len(text) - 1) <= 0:
            return
