"""What runs inside a worker, under the user's interpreter: Python 3.9 or later, and the standard library alone.

It is loaded under a private name, so imports between its modules are relative.

The protocol is lines of JSON. After a line break, which sets aside whatever start-up printed, the worker says once
what it loaded. From then on each line is a batch: `[id, arguments]` items go in, and `[id, value, seconds, error,
trace, outage]` items come out.
"""
