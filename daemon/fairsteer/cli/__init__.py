"""The command line. Modules here import heavy parts only inside a command."""
