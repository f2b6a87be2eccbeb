"""Only the page that this launch opened may ask anything of the server."""

from secrets import compare_digest

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

LOOPBACK = "127.0.0.1"
# Plotly styles its figures inline, and makes their pictures from data.
_DRAWING = "default-src 'none'; img-src data: blob:; base-uri 'none'; frame-ancestors 'none'; "
PAGE_POLICY = (
    f"{_DRAWING}form-action 'none'; connect-src 'self'; script-src 'self'; "
    "style-src 'self' 'unsafe-inline'"
)
# The report holds its own scripts. They run apart from the page, and can reach nothing.
REPORT_POLICY = (
    f"{_DRAWING}sandbox allow-scripts allow-modals allow-downloads; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'"
)
HEADERS = {
    "Content-Security-Policy": PAGE_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """The token goes in each address. A cookie would also be sent to servers on other ports."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token.encode()
        ending = "" if port == 80 else f":{port}"
        self._hosts = {LOOPBACK + ending, "localhost" + ending}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = self._refusal(HTTPConnection(scope))
        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, with_headers)

    def _refusal(self, request: HTTPConnection) -> str:
        host = request.headers.get("host")
        if host not in self._hosts:
            return "This server answers only at the address that gapmend review printed."
        if request.headers.get("origin", f"http://{host}") != f"http://{host}":
            return "Requests from other pages are refused."
        given = request.query_params.get("token", "").encode(errors="replace")
        if not compare_digest(given, self._token):
            return "Open the whole address that gapmend review printed. It is new at each start."
        return ""
