"""Load an encoder by hub name, from a folder, or from a model already in memory."""

import copy
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from embleak.devices import choose_device
from embleak.errors import InputError, first_line
from embleak.tokens.encoder import Encoder
from embleak.tokens.gray_box import CalledEncoder, GrayBox
from embleak.tokens.kernels import freeze
from embleak.tokens.tokenizer import Tokenizer

EncoderSource = (
    str
    | os.PathLike[str]
    | Encoder
    | GrayBox
    | PreTrainedModel
    | tuple[PreTrainedModel, PreTrainedTokenizerBase]
)

LOCAL = "local:"
# The limit for a model that states none.
_USUAL_LIMIT = 512


def load_encoder(
    source: EncoderSource, *, layer: int | None = None, device: str | None = None
) -> Encoder:
    """Load one layer of a model (default: the last) onto a device (default: the best present).

    `source` is a hub name, a folder, a transformers model, a (model, tokenizer) pair or a
    `GrayBox`. A model in memory is copied, not changed. No code that comes with a model is run.
    """
    if isinstance(source, GrayBox):
        source = _called(source)
    encoder = source if isinstance(source, Encoder) else _load(source, choose_device(device))
    if layer is None:
        return encoder
    count = encoder.last_layer + 1
    if not -count <= layer < count:
        raise InputError(
            f"{encoder.name} has no layer {layer}. Its layers run from 0 (the embedding layer) "
            f"to {encoder.last_layer} (the last)."
        )
    return replace(encoder, layer=layer % count, summed=1, averaged=False)


def _called(box: GrayBox) -> Encoder:
    tokenizer = box.tokenizer
    if isinstance(tokenizer, str | os.PathLike):
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                tokenizer, trust_remote_code=False
            )
        except Exception as error:  # The hub client raises its own kinds.
            raise InputError(
                f"Cannot load the tokenizer '{tokenizer}': {first_line(error)}."
            ) from error
    limit = tokenizer.model_max_length if tokenizer.model_max_length < 10**6 else _USUAL_LIMIT
    return CalledEncoder.of(box.encode, Tokenizer(tokenizer, limit), box.queries)


def _load(source: Any, device: torch.device) -> Encoder:
    given, tokenizer = source if isinstance(source, tuple) else (source, None)
    in_memory = isinstance(given, PreTrainedModel)
    location = given.name_or_path if in_memory else os.fspath(given)
    try:
        with _quiet_transformers():
            model = copy.deepcopy(given.base_model) if in_memory else _read_model(location)
            if tokenizer is None:
                tokenizer = transformers.AutoTokenizer.from_pretrained(
                    location, trust_remote_code=False
                )
    except Exception as error:  # The hub client and each weights format raise their own kinds.
        raise InputError(
            f"Cannot load the encoder '{location}': {first_line(error)}. Give a Hugging Face "
            "name such as google-bert/bert-base-uncased, or a folder made by save_pretrained."
        ) from error

    if model.config.is_encoder_decoder:
        model = model.get_encoder()
    if hasattr(model, "pooler"):
        model.pooler = None
    model, model.config.use_cache = model.float(), False
    rows = len(model.get_input_embeddings().weight)
    # Without its files, transformers makes up a tokenizer that knows only the special tokens.
    if not (tokenizer.is_fast and rows / 2 < len(tokenizer) <= rows):
        raise InputError(
            f"The encoder '{location}' has {rows:,} embeddings, but no matching fast tokenizer "
            f"(found one of {len(tokenizer):,} tokens). Save the tokenizer in the model's folder."
        )
    revision = _digest(model.cpu(), tokenizer)
    freeze(model.to(device))
    # A folder's path can name a person or a project, and the name goes into published files.
    name = LOCAL + Path(location).resolve().name if Path(location).is_dir() else location
    return Encoder(
        name=name if location else f"{LOCAL}{model.config.model_type}",
        revision=revision,
        model=model,
        tokenizer=Tokenizer(tokenizer, _length_limit(model, tokenizer)),
        layer=model.config.num_hidden_layers,
    )


def _read_model(location: str) -> Any:
    model, report = transformers.AutoModel.from_pretrained(
        location, dtype=torch.float32, trust_remote_code=False, output_loading_info=True
    )
    missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
    if missing:
        raise ValueError(f"its weights lack {missing[0]}, which would be filled at random")
    return model


def _length_limit(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", None) or _USUAL_LIMIT
    return int(min(positions - first_position(model), tokenizer.model_max_length))


def first_position(model: Any) -> int:
    """The position id of a sequence's first token. RoBERTa's kind counts on from its padding."""
    table = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    padding = getattr(table, "padding_idx", None)
    return 0 if padding is None else int(padding) + 1


def _digest(model: Any, tokenizer: Any) -> str:
    """Equal for equal encoders, wherever they were loaded from."""
    backend = tokenizer.backend_tokenizer
    parts = (backend.normalizer, backend.pre_tokenizer, backend.post_processor)
    settings = [part.__getstate__() for part in parts if part is not None]
    shape = [getattr(model.config, key, None) for key in ("hidden_act", "num_attention_heads")]
    digest = hashlib.sha256(repr([settings, shape, sorted(tokenizer.get_vocab().items())]).encode())
    for weights in model.parameters():
        digest.update(weights.detach().contiguous().numpy())
    return digest.hexdigest()[:16]


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    """Hide the bar and the table of unused head weights. Downloads still show their progress."""
    logging = transformers.utils.logging
    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    hook = logging.set_tqdm_hook(
        lambda bar, args, options: bar(*args, **options | {"disable": True})
    )
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)
