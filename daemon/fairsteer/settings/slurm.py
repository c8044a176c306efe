"""The part of the configuration that says how to reach Slurm."""

from fairsteer.settings.fields import PositiveDuration, Section, written


class Slurm(Section):
    """How to reach Slurm's commands."""

    environment: dict[str, str] = {}
    """Variables for the commands, such as `PATH` and `SLURM_CONF`."""
    timeout: PositiveDuration = written("2m")
    """The longest that one command may take."""
