"""The base app and the classes that every widget and screen builds on. Nothing here imports a screen."""
