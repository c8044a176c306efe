"""The interface to a scheduler, and its adapters."""
