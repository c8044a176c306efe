"""The report as pages: one document, which HTML and PDF both show."""
