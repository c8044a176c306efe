"""Finds the encoder's files. A download runs in a process of its own, so that it can be given up."""

import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from fairsteer.errors import FairsteerError
from fairsteer.settings.advisers.hints import ENCODER, Hints

FILES = ("config.json", "tokenizer.json", "model.safetensors")
_PATIENCE = 5
"""Seconds for the hub's first answer."""


def model_folder(settings: Hints, tell: Callable[[str], None]) -> Path:
    if settings.model_dir:
        if missing := [name for name in FILES if not (settings.model_dir / name).is_file()]:
            raise FairsteerError(f"{settings.model_dir} lacks {', '.join(missing)} of {ENCODER}")
        return settings.model_dir
    if folder := _cached():
        return folder
    if not settings.download:
        raise FairsteerError(f"{ENCODER} is not in the hub's cache, and `download` is off")
    _run("ask", 4 * _PATIENCE, "the model hub cannot be reached")
    tell(f"Fetching {ENCODER} (480 MB, once).")
    _run("fetch", settings.download_timeout, f"{ENCODER} could not be fetched")
    if folder := _cached():
        return folder
    raise FairsteerError(f"{ENCODER} changed while it was fetched")


def _cached() -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    found = [try_to_load_from_cache(ENCODER, name) for name in FILES]
    return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None


def _run(step: str, seconds: float, failure: str) -> None:
    command = [sys.executable, "-P", "-m", __name__, step]
    quiet = subprocess.DEVNULL
    try:
        subprocess.run(command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=seconds, check=True)
    except subprocess.TimeoutExpired:
        raise FairsteerError(f"{failure} within {seconds:g} s") from None
    except (subprocess.CalledProcessError, OSError):
        raise FairsteerError(failure) from None


def _main(step: str) -> None:
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url

    if step == "ask":
        signal.alarm(_PATIENCE)  # The client's own timeout covers neither name look-ups nor its retries.
        get_hf_file_metadata(hf_hub_url(ENCODER, FILES[0]), timeout=_PATIENCE)
        return
    for name in FILES:
        hf_hub_download(ENCODER, name)


if __name__ == "__main__":
    _main(sys.argv[1])
