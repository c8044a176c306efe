"""The part of the configuration that says how to reach PBS."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from fairsteer.settings.fields import AbsolutePath, Name, Names, PositiveDuration, Section, lower, written


class Pbs(Section):
    """How to reach PBS, with `scheduler: pbs`. fairsteer runs on the server's host."""

    conf: AbsolutePath | None = None
    """The server's `pbs.conf`. When left out, it is `$PBS_CONF_FILE`, or else `/etc/pbs.conf`."""
    server: Name | None = None
    """`PBS_SERVER` in that file, where the cluster has another name here."""
    sched: Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$")] = "default"
    """The scheduler to steer, where the server has several."""
    accounting: AbsolutePath | None = None
    """The folder of the accounting logs. When left out, it is `server_priv/accounting` in `PBS_HOME`."""
    timeout: PositiveDuration = written("2m")
    """The longest that one command may take."""
    membership: Annotated[Literal["hook", "elsewhere"], BeforeValidator(lower)] = "hook"
    """What refuses an account or project that is not the user's: fairsteer's `hook`, or something of the
    site's own."""
    members: dict[Name, Names] = {}
    """For the hook: who may name each account or project, as `user`, `@group` or `*`. One that is not
    listed is for the Unix group of the same name."""
