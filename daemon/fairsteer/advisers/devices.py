"""Where torch works, and how its weights go into a bundle and come back. It needs the extra `ml`."""

import mmap
from collections.abc import Mapping
from typing import Any

import torch
from numpy.typing import NDArray

from fairsteer.advisers.bundle import Damaged


def _may_make_code() -> bool:
    """The systemd unit forbids it. oneDNN, which torch uses by default, then fails."""
    try:
        mmap.mmap(-1, 1, prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC).close()
    except OSError:
        return False
    return True


if not _may_make_code():
    torch.backends.mkldnn.enabled = False  # type: ignore[assignment]


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def weights_of(network: torch.nn.Module, prefix: str) -> dict[str, NDArray[Any]]:
    return {
        prefix + name: value.detach().cpu().numpy().copy() for name, value in network.state_dict().items()
    }


def load_weights(network: torch.nn.Module, arrays: Mapping[str, NDArray[Any]], prefix: str) -> None:
    ours = {
        name.removeprefix(prefix): torch.tensor(a) for name, a in arrays.items() if name.startswith(prefix)
    }
    try:
        network.load_state_dict(ours)
    except RuntimeError:
        raise Damaged("the model's weights do not fit its network; train it again") from None
