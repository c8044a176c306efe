"""The tables that a policy can name: account maps, investment tables and XDMoD's hierarchy."""
