"""A sample project that needs no key and no network."""

from evaltrail.engine.api.demo.creating import create_demo, demo_workspace

__all__ = ["create_demo", "demo_workspace"]
