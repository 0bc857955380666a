"""Typed values: column types, type inference, and parsing numbers and dates."""
