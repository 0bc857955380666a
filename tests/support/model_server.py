"""A scriptable OpenAI-compatible server on loopback. It has its own threads, so sync and async tests can use it.

    with ModelServer(Response(429, headers={"Retry-After": "0"}), "hello") as server:
        ...  # call server.url, then read server.requests

Each request takes the script's next step, and the last step repeats. A step is a text (a completion that says it), a
dict (a JSON body), a Response, or a function from the Request to one of those.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Request:
    path: str
    headers: dict
    """The request's headers, with their names in lower case."""
    body: object
    """The parsed body if it was sent as JSON, and otherwise its text."""
    time: float
    method: str = "POST"

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]


@dataclass
class Response:
    status: int = 200
    body: object = ""
    """Text or bytes are sent unchanged, a tuple of bytes is streamed in chunks, and any other body is sent as JSON."""
    headers: dict = field(default_factory=dict)
    delay: float = 0
    fault: str | None = None
    """`hang` never answers, `drip` trickles bytes for ever, `drop` disconnects, and `cut` disconnects mid-body."""


def completion(content, *, finish="stop", tokens=(10, 5), **message):
    choice = {"index": 0, "finish_reason": finish, "message": {"role": "assistant", "content": content, **message}}
    usage = {"usage": {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}} if tokens else {}
    return {"id": "reply", "object": "chat.completion", "choices": [choice], **usage}


def response(*items, status="completed", tokens=(10, 5), **fields):
    """Return a reply of the Responses API. An item that is text becomes a message."""
    output = [
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": item}]}
        if isinstance(item, str)
        else item
        for item in items
    ]
    usage = {"input_tokens": tokens[0], "output_tokens": tokens[1], "total_tokens": sum(tokens)}
    return {"id": "resp_a", "object": "response", "status": status, "output": output, "usage": usage, **fields}


def embeddings(*vectors, tokens=8):
    data = [{"object": "embedding", "index": index, "embedding": vector} for index, vector in enumerate(vectors)]
    return {"object": "list", "data": data, "usage": {"prompt_tokens": tokens, "total_tokens": tokens}}


def tool_call(name, **arguments):
    return {"id": f"call-{name}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def error(status, message, code=None, **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(status, {"error": {"message": message, "code": code}}, named)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        body = json.loads(body) if "json" in self.headers.get("Content-Type", "") else body
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.respond(Request(self.path, headers, body, time.monotonic(), self.command))
        self.close_connection = bool(response.fault)
        self.server.closing.wait(None if response.fault == "hang" else response.delay)
        if response.fault not in ("hang", "drop"):
            self._send(response)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_POST

    def _stream(self, response):
        """Send each piece of the body as a chunk. A number among them is a pause in seconds."""
        self.send_response(response.status)
        for name, value in {"Transfer-Encoding": "chunked", **response.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in response.body:
            if isinstance(piece, bytes):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
            else:
                time.sleep(piece)
        if not response.fault:
            self.wfile.write(b"0\r\n\r\n")

    def _send(self, response):
        if isinstance(response.body, tuple):
            self._stream(response)
            return
        is_text = isinstance(response.body, str)
        data = response.body
        data = data if isinstance(data, bytes) else (data if is_text else json.dumps(data)).encode()
        self.send_response(response.status)
        kind = "text/html" if is_text else "application/json"
        length = 10**6 if response.fault else len(data)
        for name, value in {"Content-Type": kind, "Content-Length": length, **response.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
        while response.fault == "drip" and not self.server.closing.wait(0.05):
            self.wfile.write(b" ")

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, *script):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = list(script) or [lambda request: request.prompt]
        self.requests = []
        self.closing = threading.Event()
        self._lock = threading.Lock()

    def respond(self, request):
        with self._lock:
            self.requests.append(request)
            step = self.script.pop(0) if len(self.script) > 1 else self.script[0]
        step = step(request) if callable(step) else step
        step = completion(step) if isinstance(step, str) else step
        return step if isinstance(step, Response) else Response(body=step)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
