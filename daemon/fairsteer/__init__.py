"""fairsteer makes a batch scheduler deliver the shares that a committee decided."""
