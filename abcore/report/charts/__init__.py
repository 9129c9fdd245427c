"""Plotly figures. Plotly is slow to load, so only code that draws imports them."""
