"""Checks, starts, resumes and rescores runs, and supervises them until they end."""
