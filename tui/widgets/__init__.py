"""The widgets that screens share, and the base classes of pages, tabs and forms."""
