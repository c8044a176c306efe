"""The one format of trained models: a safetensors file, with JSON and a checksum in its header."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from fairsteer.errors import InputError

LARGEST = 256 << 20
_KEY = "fairsteer"
_VERSION = 1


class Damaged(InputError):
    """These bytes are not a whole model of the kind asked for."""


class Bundle(NamedTuple):
    kind: str
    facts: Mapping[str, Any]
    """Anything that JSON can hold: settings, vocabularies, the data range and the scores."""
    arrays: Mapping[str, NDArray[Any]] = {}
    """Weights. A library's own bytes go in as an array of uint8."""

    def packed(self) -> bytes:
        arrays = {name: np.array(array, order="C") for name, array in self.arrays.items()}
        head = json.dumps({"version": _VERSION, "kind": self.kind, "facts": self.facts})
        return safetensors.numpy.save(arrays, {_KEY: _digest(head, arrays) + head})


def unpack(content: bytes, kind: str, source: object = "the stored model") -> Bundle:
    again = "; train it again"
    try:
        arrays = safetensors.numpy.load(content)
        signed = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"][_KEY]
        digest, text = signed[:64], signed[64:]
        head = json.loads(text) if digest == _digest(text, arrays) else {}
        version, found, facts = head["version"], head["kind"], head["facts"]
    except (safetensors.SafetensorError, ValueError, KeyError, TypeError, RecursionError):
        raise Damaged(f"{source} is damaged, or is no fairsteer model{again}") from None
    if version != _VERSION:
        raise Damaged(f"{source} is from a newer fairsteer; upgrade this one, or train it again")
    if found != kind:
        raise Damaged(f"{source} is a model for {found}, not for {kind}; name another")
    return Bundle(kind, facts, arrays)


def read_bundle(path: Path, kind: str) -> Bundle:
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST + 1)
    except OSError as error:
        raise InputError(
            f"{path}: cannot be read ({error.strerror}); name a model that `train` saved"
        ) from None
    if len(content) > LARGEST:
        raise Damaged(f"{path} is over {LARGEST >> 20} MiB, so it is no fairsteer model; name another")
    return unpack(content, kind, path)


def _digest(head: str, arrays: Mapping[str, NDArray[Any]]) -> str:
    digest = hashlib.sha256(head.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode() + array.tobytes())
    return digest.hexdigest()
