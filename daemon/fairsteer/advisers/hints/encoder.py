"""Turns a sentence into a vector with a pretrained BERT, and answers questions about it with linear heads.

The model is run with NumPy, straight from the safetensors file that its makers publish.
"""

import json
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open
from safetensors.numpy import load
from scipy.special import erf, softmax
from tokenizers import Tokenizer

Floats = NDArray[np.float32]

PROBE = "Keep my jobs close together, bitte, por favor."
_MOST_PIECES = 32
_VOCABULARY = "embeddings.word_embeddings.weight"


class Encoder:
    def __init__(self, folder: Path) -> None:
        config = json.loads((folder / "config.json").read_bytes())
        self._layers, self._heads = config["num_hidden_layers"], config["num_attention_heads"]
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        opener: Any = safe_open
        self._file = opener(folder / "model.safetensors", "np")
        names = [name for name in self._file.keys() if name != _VOCABULARY]  # noqa: SIM118
        self._weights: dict[str, Floats] = {name: self._file.get_tensor(name) for name in names}
        # Four fifths of the file. Only the rows that a sentence needs are read.
        self._vocabulary = self._file.get_slice(_VOCABULARY)

    def vector(self, sentence: str) -> Floats:
        """The mean of the last layer, of length 1."""
        pieces = self._tokenizer.encode(sentence).ids
        pieces = pieces[:-1][: _MOST_PIECES - 1] + pieces[-1:]
        state = np.concatenate([self._vocabulary[piece : piece + 1] for piece in pieces])
        state += self._weights["embeddings.position_embeddings.weight"][: len(pieces)]
        state = self._normed(
            "embeddings", state + self._weights["embeddings.token_type_embeddings.weight"][0]
        )
        for layer in range(self._layers):
            state = self._layer(f"encoder.layer.{layer}", state)
        mean: Floats = state.mean(axis=0)
        return mean / np.linalg.norm(mean)

    def _layer(self, name: str, state: Floats) -> Floats:
        query, key, value = (
            self._dense(f"{name}.attention.self.{part}", state)
            .reshape(len(state), self._heads, -1)
            .swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attention = softmax(query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5, axis=-1)
        mixed = (attention @ value).swapaxes(0, 1).reshape(state.shape)
        state = self._normed(
            f"{name}.attention.output", state + self._dense(f"{name}.attention.output.dense", mixed)
        )
        wide = self._dense(f"{name}.intermediate.dense", state)
        wide *= (1 + erf(wide / 2**0.5)) / 2
        return self._normed(f"{name}.output", state + self._dense(f"{name}.output.dense", wide))

    def _dense(self, name: str, state: Floats) -> Floats:
        return (self._weights[f"{name}.weight"] @ state.T).T + self._weights[f"{name}.bias"]

    def _normed(self, name: str, state: Floats) -> Floats:
        centred = state - state.mean(axis=-1, keepdims=True)
        scaled: Floats = centred / np.sqrt(centred.var(axis=-1, keepdims=True) + 1e-12)
        return scaled * self._weights[f"{name}.LayerNorm.weight"] + self._weights[f"{name}.LayerNorm.bias"]


class Heads:
    """Logistic regressions on the encoder's vectors, as `benchmarks/hints.py train` fits them."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._arrays = load((files(__package__) / "heads.safetensors").read_bytes())
        mine, theirs = self._arrays["probe"], encoder.vector(PROBE)
        if mine.shape != theirs.shape or not mine @ theirs > 0.99:
            raise ValueError("it is another model than the one that fairsteer's classifiers were fitted to")

    def chances(self, question: str, words: str) -> Mapping[str, float]:
        vector = np.append(self._encoder.vector(words), 1)
        rows = {
            name.partition(".")[2]: row
            for name, row in self._arrays.items()
            if name.startswith(f"{question}.")
        }
        return dict(zip(rows, map(float, softmax([row @ vector for row in rows.values()])), strict=True))
