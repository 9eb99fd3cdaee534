"""Embedders, and the keywords that become flags."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from divlab import _core
from divlab._arrays import as_vectors
from divlab._listener import Listener

DEFAULT_EMBEDDER: str = _core.DEFAULT_EMBEDDER


class Encoder(Protocol):
    """An embedder of your own, such as a SentenceTransformer."""

    def encode(self, texts: list[str], /) -> Any:
        """Gives a vector for each text."""


Embedder: TypeAlias = str | os.PathLike[str] | Encoder


def embed(texts: Iterable[str], embedder: Embedder = DEFAULT_EMBEDDER, **options: Any) -> NDArray[np.float32]:
    """A unit vector for each text. `embedder` is a hub id, a folder, or any object with `encode`."""
    return embed_with(EmbeddingListener(embedder), texts, options)


def embed_with(listener: "EmbeddingListener", texts: Iterable[str], options: Mapping[str, Any]) -> NDArray[np.float32]:
    job = _core.embed(listener.flags(options), as_texts(texts), listener.encoder_name)
    vectors: NDArray[np.float32] = listener.follow(job)
    return vectors


class EmbeddingListener(Listener):
    def __init__(self, embedder: Embedder, is_named: bool = False) -> None:
        """Unless it `is_named`, the default embedder gives way to another for texts that it cannot read."""
        super().__init__()
        self._embedder, self._is_named = embedder, is_named
        self.encoder_name = None if isinstance(embedder, str | os.PathLike) else type(embedder).__name__
        if self.encoder_name and not hasattr(embedder, "encode"):
            raise TypeError(f"`embedder` must be a hub id, a folder or have `encode`, but is {self.encoder_name}")

    def flags(self, options: Mapping[str, Any]) -> list[str]:
        # A loop that scores a few new texts at a time would only be slowed by the cache on disk.
        is_default = self.encoder_name or self._embedder == DEFAULT_EMBEDDER and not self._is_named
        defaults = {"embedder": None if is_default else self._embedder, "no_cache": "cache" not in options}
        return [flag for name, value in {**defaults, **options}.items() for flag in _flags(name, value)]

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        encoder: Any = self._embedder
        return as_vectors(encoder.encode(texts), "what `encode` gives").astype(np.float32)


def _flags(name: str, value: object) -> list[str]:
    flag = "--" + name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return [flag] if value else []
    values = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
    return [f"{flag}={each}" for each in values]


def as_texts(texts: Iterable[str]) -> list[str]:
    if isinstance(texts, str | bytes | Mapping) or hasattr(texts, "columns"):
        raise TypeError(f"`texts` must be a list of texts, but is {type(texts).__name__}")
    listed = list(texts)
    for index, text in enumerate(listed):
        if not isinstance(text, str):
            raise TypeError(f"the text at index {index} must be a str, but is {type(text).__name__}")
    return listed
