"""A model that gives a list of answers, one for each request, in each vendor's protocol."""

import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Call:
    """Of an MCP server's tool, or with no server of one of the client's own."""

    server: str | None
    tool: str
    arguments: dict

    def name(self, form):
        return form.format(self.server, self.tool) if self.server else self.tool


@dataclass
class Refusal:
    status: int
    body: dict


def anthropic(answer, key):
    if isinstance(answer, Call):
        block = {"type": "tool_use", "id": key, "name": answer.name("mcp__{}__{}"), "input": {}}
        delta, end = {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}, "tool_use"
    else:
        block, delta, end = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}, "end_turn"
    usage = {"input_tokens": 1000, "output_tokens": 1000}
    message = {"id": f"msg_{key}", "role": "assistant", "content": [], "model": "m", "usage": usage}
    return [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": end}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(answer, key):
    if isinstance(answer, Call):
        item = {"type": "function_call", "call_id": key, "name": answer.tool, "arguments": json.dumps(answer.arguments)}
        item |= {"namespace": f"mcp__{answer.server}"} if answer.server else {}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": answer}]}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": key}},
    ]


def gemini(answer, _):
    if isinstance(answer, Call):
        part = {"functionCall": {"name": answer.name("mcp_{}_{}"), "args": answer.arguments}}
    else:
        part = {"text": answer}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def completions(answer, key):
    if isinstance(answer, Call):
        function = {"name": answer.name("{}_{}"), "arguments": json.dumps(answer.arguments)}
        delta, end = {"tool_calls": [{"index": 0, "id": key, "function": function}]}, "tool_calls"
    else:
        delta, end = {"content": answer}, "stop"
    return [{"choices": [{"index": 0, "delta": delta, "finish_reason": end}]}]


PROTOCOLS = {"/messages": anthropic, "/responses": responses, "Content": gemini, "/chat/completions": completions}


@contextmanager
def scripted_model(*answers):
    """Each is a text, a Call or a Refusal; then it says "Done". `requests` has the bodies that offered tools."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            has_tools, at = json.loads(body).get("tools") or '"additional_tools"' in body, len(server.requests)
            protocol = next((one for end, one in PROTOCOLS.items() if self.path.partition("?")[0].endswith(end)), None)
            server.requests += [json.dumps(json.loads(body), ensure_ascii=False)] * bool(has_tools and protocol)
            answer = answers[at] if has_tools and at < len(answers) else "Done"
            if protocol and isinstance(answer, Refusal):
                self.send_response(answer.status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(answer.body).encode())
                return
            self.send_response(200 if protocol else 404)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in protocol(answer, f"call_{at}") if protocol else ():
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
