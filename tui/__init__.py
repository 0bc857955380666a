"""The Textual application. It sends commands and follows projections."""
