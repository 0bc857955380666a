"""Calls the Python objects that were given to `evaluate`, in the process that gave them.

A suite stores such a callable as a `python` target or evaluator whose function is `__caller__:NAME`.
"""
