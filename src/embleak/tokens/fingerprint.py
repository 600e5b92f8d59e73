"""`tokens identify`: name the model behind a release. Keeping it secret is no protection."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from huggingface_hub import try_to_load_from_cache

from embleak import progress
from embleak.tokens.attacker import read_public
from embleak.tokens.encoder import Encoder
from embleak.tokens.formats import ReleaseSource, read_release
from embleak.tokens.loading import EncoderSource, load_encoder
from embleak.tokens.matching import best_fits
from embleak.tokens.release import Release
from embleak.tokens.specimens import Fit, Specimens

# With their dimensions, so that most need not be loaded. The commonest come first.
COMMON_MODELS = {
    "google-bert/bert-base-uncased": 768,
    "google-bert/bert-base-cased": 768,
    "FacebookAI/roberta-base": 768,
    "distilbert/distilbert-base-uncased": 768,
    "google-bert/bert-base-multilingual-cased": 768,
    "FacebookAI/xlm-roberta-base": 768,
    "openai-community/gpt2": 768,
    "dslim/bert-base-NER": 768,
    "sentence-transformers/all-MiniLM-L6-v2": 384,
    "google-t5/t5-small": 512,
}


@dataclass(frozen=True)
class Clue:
    """The layers of one model that are most like the release."""

    encoder: str
    layers: str
    distance: float  # 1 for other text from the same layer
    defect: float | None  # how far the vectors miss that layer's norm, if it has one
    verdict: str  # "proven", "likely" or "ruled out"


@dataclass(frozen=True)
class Identification:
    encoder: Encoder | None = field(repr=False)  # at the layer that was found
    evidence: list[Clue]
    not_downloaded: list[str]

    def __str__(self) -> str:
        if self.encoder is not None:
            return f"It was made by {self.encoder.name}, {self.encoder.layers}."
        tried = ", ".join(clue.encoder for clue in self.evidence)
        found = f"It was made by none of these: {tried}." if tried else "No model here fits it."
        missing = f" Add --download to try {', '.join(self.not_downloaded)}."
        return found + missing * bool(self.not_downloaded)


def identify(
    release: ReleaseSource,
    *,
    candidates: Sequence[EncoderSource] = (),
    download: bool = False,
    device: str | None = None,
) -> Identification:
    """Try the `candidates`, and then the common models that are at hand, until one is proven.

    With `download`, common models are fetched too. Each takes up to 1.1 GB.
    """
    public = read_public(None, None, None).sentences
    return fingerprint(read_release(release), public, candidates, download, device)


def fingerprint(
    release: Release,
    public: Sequence[str],
    candidates: Sequence[EncoderSource],
    download: bool,
    device: str | None,
) -> Identification:
    common = [name for name, dim in COMMON_MODELS.items() if release.dim % dim == 0]
    common.sort(key=lambda name: -COMMON_MODELS[name])
    missing = [name for name in common if not (download or _is_at_hand(name))]
    sources = [candidates] if isinstance(candidates, str) else list(candidates)
    sources += [name for name in common if name not in missing and name not in sources]
    best: Fit | None = None
    evidence = []
    with progress.step("Looking for the encoder", len(sources)) as advance:
        for source in sources:
            encoder = load_encoder(source, device=device)
            advance(1)
            if release.dim % encoder.dim:
                continue
            fit = best_fit(release, Specimens(encoder, public))
            evidence.append(
                Clue(encoder.name, fit.encoder.layers, fit.distance, fit.defect, fit.verdict)
            )
            best = min(fit, best or fit, key=rank)
            if fit.proven:
                break
    return Identification(best.encoder if best and best.possible else None, evidence, missing)


def best_fit(release: Release, specimens: Specimens) -> Fit:
    return min((fit for fit, _ in best_fits(release, specimens)), key=rank)


def rank(fit: Fit) -> tuple[bool, bool, float]:
    return not fit.proven, not fit.possible, fit.distance


def _is_at_hand(name: str) -> bool:
    weights = ("model.safetensors", "pytorch_model.bin")
    return any(isinstance(try_to_load_from_cache(name, file), str) for file in weights)
