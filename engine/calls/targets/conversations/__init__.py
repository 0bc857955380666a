"""Holds conversations with targets: scripted turns, simulated users, and the loop that takes turns."""
