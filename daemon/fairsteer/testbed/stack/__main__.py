"""`python -m fairsteer.testbed.stack SERVICE` runs a service of docker-compose.yml, in its container."""

import signal
import sys
from collections.abc import Callable, Sequence

from fairsteer.errors import FairsteerError, InputError
from fairsteer.testbed.stack import cluster, steering

SERVICES: dict[str, Callable[[], None]] = {
    "mariadb": cluster.mariadb,
    "slurmdbd": cluster.slurmdbd,
    "slurmctld": cluster.slurmctld,
    "slurmd": cluster.slurmd,
    "slurmrestd": cluster.slurmrestd,
    "load": cluster.load,
    "postgres": steering.postgres,
    "daemon": steering.daemon,
    "dashboard": steering.dashboard,
}


def main(words: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if len(words) != 1 or words[0] not in SERVICES:
            raise InputError(f"no service {' '.join(words)!r}; name one of {', '.join(SERVICES)}")
        SERVICES[words[0]]()
    except KeyboardInterrupt:
        pass
    except FairsteerError as error:
        print(f"error: {error}", file=sys.stderr)
        return error.exit_code
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
