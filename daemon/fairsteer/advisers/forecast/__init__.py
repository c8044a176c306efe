"""Forecasts of series, such as each domain's demand."""
