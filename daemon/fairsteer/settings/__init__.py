"""Reading YAML files, and the staff's configuration."""
