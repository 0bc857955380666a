"""The code that runs inside a worker, under the user's interpreter: Python 3.9 or later, standard library only.

This package is loaded under a private name, so imports between its modules are relative.

The protocol is lines of JSON. The worker writes a line break, to end whatever start-up printed, and then a handshake
with the file's fingerprint or its import error. From then on each line is a batch: `[id, name, arguments, scoring,
thread]` items go in, and `[id, value, seconds, error, trace, outage]` items come out. If `arguments` is null, the value
describes the function. If spans are recorded, their reports come out too, as `spans` describes, and `span_hooks`
imports the OpenTelemetry SDK.

For inline code, `name` is a JSON object with the code's `text`, the `file` and `name` of its function, the names of its
`arguments`, and the `fingerprint` that its files had when it was described.
"""
