"""The Trend tab, and the page that shows where a case broke."""
