"""`python -m fairsteer`."""

from fairsteer.cli.main import main

main()
