"""Makes whole reports, and keeps and sends them."""
