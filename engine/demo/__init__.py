"""A sample project that needs no key and no network."""

from evaltrail.engine.demo.creating import create_demo

__all__ = ["create_demo"]
