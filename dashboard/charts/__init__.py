"""Pure functions from summaries to Plotly figures."""
