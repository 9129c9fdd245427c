"""The dashboard. Only this package and pages/ import Streamlit."""
