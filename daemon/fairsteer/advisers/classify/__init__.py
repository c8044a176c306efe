"""Job classes."""
