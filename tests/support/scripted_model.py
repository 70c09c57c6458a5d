"""A model that calls create_note once and then says that it is done, in each vendor's protocol."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def anthropic(arguments):
    block = {"type": "tool_use", "id": "call_1", "name": "mcp__afterchat__create_note", "input": {}}
    delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    if not arguments:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": "Done"}
    usage = {"input_tokens": 1, "output_tokens": 1}
    return [
        {
            "type": "message_start",
            "message": {
                "id": f"msg_{bool(arguments)}",
                "role": "assistant",
                "content": [],
                "model": "m",
                "usage": usage,
            },
        },
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": "tool_use" if arguments else "end_turn"}, "usage": usage},
        {"type": "message_stop"},
    ]


def responses(arguments):
    item = {"type": "function_call", "call_id": "call_1", "namespace": "mcp__afterchat", "name": "create_note"}
    done = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]}
    return [
        {
            "type": "response.output_item.done",
            "item": item | {"arguments": json.dumps(arguments)} if arguments else done,
        },
        {"type": "response.completed", "response": {"id": "r"}},
    ]


def gemini(arguments):
    part = {"functionCall": {"name": "mcp_afterchat_create_note", "args": arguments}} if arguments else {"text": "Done"}
    return [{"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}]


def completions(arguments):
    call = {
        "index": 0,
        "id": "call_1",
        "function": {"name": "afterchat_create_note", "arguments": json.dumps(arguments)},
    }
    delta = {"tool_calls": [call]} if arguments else {"content": "Done"}
    return [{"choices": [{"index": 0, "delta": delta, "finish_reason": "tool_calls" if arguments else "stop"}]}]


PROTOCOLS = {"/messages": anthropic, "/responses": responses, "Content": gemini, "/chat/completions": completions}


@contextmanager
def scripted_model(note):
    """`requests` has the bodies that offered tools, as text."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            has_tools = json.loads(body).get("tools") or '"additional_tools"' in body
            is_first = has_tools and not server.requests
            server.requests += [json.dumps(json.loads(body), ensure_ascii=False)] * bool(has_tools)
            protocol = next((one for end, one in PROTOCOLS.items() if self.path.partition("?")[0].endswith(end)), None)
            self.send_response(200 if protocol else 404)
            self.send_header("Content-Type", "text/event-stream")
            self.end_headers()
            for event in protocol(note if is_first else None) if protocol else ():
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
