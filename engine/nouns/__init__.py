"""The Workspace's attributes: one module for each sort of thing that users handle."""
