"""Text as a vector, computed on this machine."""

import threading
import time
from functools import cache
from typing import TYPE_CHECKING

from django.conf import settings

from core.db import release_connection
from core.jobs import TryLater
from memory.models import DIMENSIONS

if TYPE_CHECKING:
    from fastembed import TextEmbedding

# A model that cannot be had is not asked for again by every ticket.
PAUSE_SECONDS = 60

_loading = threading.Lock()
_loaded: dict[str, TextEmbedding] = {}
_failed_at: dict[str, float] = {}


def embed(text: str) -> list[float]:
    """One text at a time, because a quantised model's vectors vary with their batch."""
    name = settings.EMBEDDING_MODEL
    (vector,) = (_loaded.get(name) or _load(name)).embed([text[:4000]])
    if len(vector) != DIMENSIONS:
        raise TryLater(f"{name} gives {len(vector)} dimensions, not {DIMENSIONS}")
    return list(vector.tolist())


def _load(name: str) -> TextEmbedding:
    from fastembed import TextEmbedding

    release_connection()  # This may download it.
    problem = TryLater(f"the embedding model {name} could not be downloaded")
    with _loading:
        if time.monotonic() < _failed_at.get(name, -PAUSE_SECONDS) + PAUSE_SECONDS:
            raise problem
        try:
            if name not in _loaded:
                _register(name)
                cache_dir = str(settings.CACHE_DIR / "models")
                _loaded[name] = TextEmbedding(name, cache_dir=cache_dir, threads=1)
        except (OSError, ValueError) as error:
            _failed_at[name] = time.monotonic()
            raise problem from error
    return _loaded[name]


@cache
def _register(name: str) -> None:
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if name not in {known["model"] for known in TextEmbedding.list_supported_models()}:
        TextEmbedding.add_custom_model(
            name,
            PoolingType.MEAN,
            normalization=True,
            sources=ModelSource(hf=name),
            dim=DIMENSIONS,
            model_file="onnx/model_quantized.onnx",
        )
