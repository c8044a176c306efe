"""`fairsteer serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from fairsteer.cli import options as o
from fairsteer.cli.output import tell, warn
from fairsteer.errors import InputError, StoreError

app = typer.Typer()


@app.command()
def serve(
    config: o.ConfigFile = None,
    store: o.StoreUrl = None,
    policy: Annotated[
        Path | None, typer.Option(help="The policy for reports.", show_default="those in the store")
    ] = None,
    cluster: o.OnlyCluster = None,
    host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen. Beyond loopback needs a token or a proxy."),
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, metavar="N", help="0 picks a free one.")] = 8750,
    hide_users: Annotated[bool, typer.Option("--hide-users", help="Show no user's name.")] = False,
    token_file: Annotated[
        Path | None, typer.Option(help="Holds the token that visitors need.", show_default="$FAIRSTEER_TOKEN")
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="A proxy that signs visitors in, or its network. May repeat."),
    ] = None,
    proxy_header: Annotated[
        str | None, typer.Option(metavar="NAME", help="The header in which that proxy names the visitor.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A name that visitors call it by. May repeat.")
    ] = None,
    path_prefix: Annotated[
        str, typer.Option(metavar="PATH", help="For a proxy that passes its own path on.", show_default=False)
    ] = "",
    tls_cert: Annotated[Path | None, typer.Option(help="A certificate in PEM, to serve HTTPS.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its key, unless that file holds it.")] = None,
) -> None:
    """Serve a read-only dashboard, a JSON API and metrics."""
    import logging

    from fairsteer.service.sources import Sources
    from fairsteer.web import access, server
    from fairsteer.web.app import create_app
    from fairsteer.web.centre import Centre
    from fairsteer.web.gate import parse_prefix

    if tls_key and not tls_cert:
        raise InputError("--tls-key needs --tls-cert; name the certificate too")
    place, prefix = server.Place.of(host, port), parse_prefix(path_prefix)
    rules = access.Access(
        place.loopback,
        access.read_token(token_file, os.environ),
        [access.parse_proxy(each.strip()) for given in trusted_proxy or () for each in given.split(",")],
        None if proxy_header is None else access.parse_header(proxy_header),
        [*map(access.parse_host_name, allow_host or ()), *([host.lower()] if place.loopback else [])],
    )
    if tls := server.Tls(tls_cert, tls_key) if tls_cert else None:
        tls.check()
    centre = Centre(Sources((), config, store, policy, cluster), hide_users)
    try:
        centre.check()
    except StoreError as error:
        warn([f"{error}; until that is mended, the answer is 503"])
    with place.listen() as listener:
        if rules.token and not (tls or place.loopback):
            warn(
                ["the token travels unencrypted; add --tls-cert and --tls-key, or a proxy that speaks HTTPS"]
            )
        if token_file and token_file.is_file() and token_file.stat().st_mode & 0o004:
            warn([f"every user of this machine can read {token_file}; run `chmod o-r` on it"])
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")

        def ready() -> None:
            print(server.url_of(listener, tls, prefix), flush=True)
            tell("Serving the dashboard at that address. Ctrl-C stops it.")

        server.serve(create_app(centre, rules, prefix), listener, tls, ready)
    centre.close()
