"""The levers whose objects only PBS has."""
