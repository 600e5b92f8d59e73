"""Settle which encoder, layer and form a release has, from what was named and what it shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from embleak.errors import InputError, MismatchError
from embleak.options import POOLINGS, Pooling, check_choices
from embleak.tokens.defences import Chain, Shuffle
from embleak.tokens.fingerprint import fingerprint
from embleak.tokens.formats import telling_of
from embleak.tokens.layouts import ONE_TABLE, SENTENCE_VECTORS
from embleak.tokens.loading import LOCAL, EncoderSource, load_encoder
from embleak.tokens.matching import Match, match
from embleak.tokens.release import Release


@dataclass(frozen=True)
class Named:
    """What the user says of a release. The rest is worked out."""

    encoder: EncoderSource | None
    layer: int | None
    pooling: Pooling | None
    candidates: Sequence[EncoderSource]
    download: bool
    device: str | None

    def __post_init__(self) -> None:
        check_choices("pooling", [self.pooling or "none"], POOLINGS)


def defence_of(release: Release | None, stated: str | None) -> Chain:
    """The one that the release records, or else the one stated."""
    chain = Chain.of(stated)
    if not (release and release.origin and (recorded := Chain.of(release.origin.defence))):
        return chain
    if stated is not None and chain != recorded:
        raise MismatchError(
            f"{release.name} has the defence '{recorded}', not '{chain}'. Leave --defence out."
        )
    return recorded


def documents_of(release: Release, chain: Chain) -> Sequence[int]:
    """For a release that does not number them, all one."""
    if release.documents is None and (shuffle := chain.find(Shuffle)) and shuffle.word:
        raise InputError(
            f"{release.name} does not say where its documents end, which '{shuffle}' needs."
        )
    return release.documents or [0] * len(release)


def settle(
    release: Release, named: Named, public: Sequence[str], applied: Chain | None = None
) -> Match:
    """`applied` is a defence that the release is said to have been through."""
    with telling_of(release.clear):
        if applied and release.origin is None and named.encoder is None:
            raise InputError("A defence hides which encoder made a release. Give --encoder.")
        source = named.encoder if named.encoder is not None else _source(release, named, public)
        return match(
            release,
            load_encoder(source, layer=named.layer, device=named.device),
            public,
            layer_is_named=named.layer is not None,
            pooling=named.pooling,
            applied=applied or Chain(),
        )


def _source(release: Release, named: Named, public: Sequence[str]) -> EncoderSource:
    if (origin := release.origin) is not None:
        if origin.encoder.startswith(LOCAL):
            raise InputError(
                f"The release was made by a local model, '{origin.encoder.removeprefix(LOCAL)}'. "
                "Give its folder with --encoder."
            )
        return origin.encoder
    found = fingerprint(release, public, named.candidates, named.download, named.device)
    if found.encoder is None:
        raise InputError(
            f"{release.name} does not name its encoder. {found} Name it with --encoder. A secret "
            "encoder is no protection from someone who knows part of the text."
            + f" {SENTENCE_VECTORS}"
            * (release.layout == ONE_TABLE)
        )
    return found.encoder
