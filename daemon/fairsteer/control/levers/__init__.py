"""The levers: which knobs each one may touch, and the values that express an order of domains."""
