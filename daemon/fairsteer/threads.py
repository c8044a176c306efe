"""How the numeric libraries wait for work. They read this from the environment as they are loaded."""

import os

_SPARING = {"OPENBLAS_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}
_added: set[str] = set()


def spare_busy_host() -> None:
    """On a busy host, threads that spin while they wait for one another are many times slower than one."""
    _added.update(_SPARING.keys() - os.environ.keys())
    os.environ.update({name: _SPARING[name] for name in _added})


def callers_environment() -> dict[str, str]:
    """Without what `spare_busy_host` has added, for jobs that run somebody's own programs."""
    return {name: value for name, value in os.environ.items() if name not in _added}
