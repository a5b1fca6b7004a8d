"""The dashboard: one HTML file that fetches nothing."""
