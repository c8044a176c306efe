"""From the intents of a hint to nodes, and to what a scheduler can be told."""
