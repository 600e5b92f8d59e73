"""How word vectors are trained. The attacker is assumed to know it, or works it out."""

import math
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, TypedDict

from embleak.errors import InputError
from embleak.options import Method
from embleak.words.vectors import WordVectors

# gensim's defaults, and those of the mittens package.
_WORD2VEC = {"epochs": 5, "min_count": 5, "negative": 5, "subsample": 1e-3, "learning_rate": 0.025}
_GLOVE = {"epochs": 100, "min_count": 1, "learning_rate": 0.05, "mittens": 0.1}
_DEFAULTS: dict[str, dict[str, Any]] = {"cbow": _WORD2VEC, "skipgram": _WORD2VEC, "glove": _GLOVE}
_WIDEST_WINDOW = 50
# The fields that an attacker works out from a release, where they are not stated.
WORKED_OUT = ("method", "resume", "min_count", "epochs")


class RecipeOptions(TypedDict, total=False):
    """`Recipe`'s fields, as a function's keywords."""

    method: Method | None
    dimensions: int | None
    window: int | None
    epochs: int | None
    min_count: int | None
    negative: int | None
    subsample: float | None
    learning_rate: float | None
    mittens: float | None
    resume: bool | None


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A field left as None is taken from a full pretrained model, or else has its default."""

    method: Method | None = None
    dimensions: int | None = None
    window: int | None = None
    epochs: int | None = None
    min_count: int | None = None  # a rarer word gets no new vector
    negative: int | None = None  # word2vec's negative samples
    subsample: float | None = None  # word2vec's threshold for dropping frequent words
    learning_rate: float | None = None
    mittens: float | None = None  # GloVe's pull towards the pretrained vectors
    resume: bool | None = None  # whether word2vec starts from the pretrained output vectors

    def __post_init__(self) -> None:
        if self.method not in (None, *_DEFAULTS):
            raise InputError(f"Unknown method '{self.method}'. Choose from: cbow, skipgram, glove.")
        for name, value in self.stated().items():
            may_be_zero = name in ("subsample", "mittens", "resume")
            if name != "method" and not (0 < value < math.inf or (may_be_zero and value == 0)):
                least = "0 or more" if may_be_zero else "more than 0"
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {least}.")
        if (self.window or 0) > _WIDEST_WINDOW:
            raise InputError(f"--window is {self.window}. Give {_WIDEST_WINDOW} at most.")

    def stated(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def __str__(self) -> str:
        stated = self.stated().items()
        return ", ".join(f"{name.replace('_', ' ')} {value}".lower() for name, value in stated)

    def completed(self, pretrained: WordVectors | None) -> Recipe:
        """With every field set that the method uses, and the others None."""
        known = dict(pretrained.settings) if pretrained else {}
        method = self.method or known.get("method", "cbow")
        values: dict[str, Any] = {"method": method, "window": 5, "dimensions": 100}
        values |= _DEFAULTS[method]
        if pretrained is not None:
            if self.dimensions not in (None, pretrained.dim):
                raise InputError(
                    f"--dimensions is {self.dimensions}, but {pretrained.name} has "
                    f"{pretrained.dim}. Leave the option out."
                )
            values["dimensions"] = pretrained.dim
        if method != "glove":
            values["resume"] = pretrained is not None and pretrained.outputs is not None
            values |= known if self.resume is not False else {}
        used = {field.name: getattr(self, field.name) for field in fields(self)}
        return replace(Recipe(**values), **{n: used[n] for n in values if used[n] is not None})
