"""The review page's routes, and serving them on this computer only."""

import json
import secrets
import socket
from collections.abc import Awaitable, Callable
from contextlib import closing
from functools import cache
from importlib.resources import files
from string import Template
from typing import Any

import uvicorn
from plotly.offline import get_plotlyjs
from pydantic import ConfigDict, ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from gapmend.io.drafts import discard, draft_of
from gapmend.review import actions
from gapmend.review.guards import LOOPBACK, Guard
from gapmend.review.site_files import UPLOAD_LIMIT, SiteFiles
from gapmend.review.worker import message_of
from gapmend.review.workspace import Workspace
from gapmend.support.errors import InputError

LONGEST_BODY = 5_000_000  # bytes, in any request but an upload
SCRIPTS = ("base.js", "files.js", "findings.js", "plots.js", "signing.js", "main.js")
_CHECKED = ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)

Endpoint = Callable[[Request], Awaitable[Response]]


class TooLarge(InputError):
    """A request's body is over its limit."""


def serve(site: SiteFiles, port: int, ready: Callable[[str], None]) -> None:
    """Until Ctrl-C. `ready` is given the page's address. Port 0 is any that is free."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise InputError(
            f"Cannot use port {port}: {error.strerror}. Give another --port."
        ) from None
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    with listener, closing(Workspace(site)) as work:
        work.workers["fill"].warm()
        work.update()
        app = Guard(application(work, token), port, token)
        quiet: dict[str, Any] = {"log_level": "error", "access_log": False, "server_header": False}
        config = uvicorn.Config(
            app, ws="none", lifespan="off", timeout_graceful_shutdown=2, **quiet
        )
        ready(f"http://{LOOPBACK}:{port}/?token={token}")
        uvicorn.Server(config).run([listener])


def application(work: Workspace, token: str) -> Starlette:
    script = "\n".join([_static("stack.js", "plots"), *map(_static, SCRIPTS)])
    texts: dict[str, tuple[Callable[[], str], str]] = {
        "/": (lambda: Template(_static("page.html")).substitute(token=token), "text/html"),
        "/page.css": (lambda: _static("page.css"), "text/css"),
        "/page.js": (lambda: script, "text/javascript"),
        "/plotly.js": (cache(get_plotlyjs), "text/javascript"),
    }

    def text(request: Request) -> Response:
        contents, kind = texts[request.url.path]
        return Response(contents(), media_type=kind)

    routes = [Route(path, text) for path in texts]
    for method, table in {"GET": actions.READING, "POST": actions.CHANGING}.items():
        routes += [
            Route(f"/{n}", _calling(act, work), methods=[method]) for n, act in table.items()
        ]
    routes.append(Route("/upload", _uploading(work), methods=["PUT"]))
    faults = (InputError, ValidationError, OSError, ClientDisconnect, Exception)
    return Starlette(routes=routes, exception_handlers=dict.fromkeys(faults, _refusal))


def _static(name: str, package: str = "review") -> str:
    return (files(f"gapmend.{package}") / "static" / name).read_text("utf-8")


def _calling(action: Callable[..., Any], work: Workspace) -> Endpoint:
    """Its arguments come from the address or a JSON body, and are checked by their types."""
    checked = validate_call(config=_CHECKED)(action)

    async def endpoint(request: Request) -> Response:
        given = {key: value for key, value in request.query_params.items() if key != "token"}
        if request.method == "POST":
            _check_length(request, LONGEST_BODY)
            try:
                given = dict(json.loads(await request.body()))
            except (ValueError, TypeError):
                raise InputError("The request is no JSON object.") from None
        answer = await run_in_threadpool(lambda: checked(work, **given))
        return answer if isinstance(answer, Response) else _json(answer)

    return endpoint


def _json(answer: Any) -> Response:
    return Response(json.dumps(answer, allow_nan=False), media_type="application/json")


def _uploading(work: Workspace) -> Endpoint:
    async def endpoint(request: Request) -> Response:
        _check_length(request, UPLOAD_LIMIT)
        name = request.query_params.get("name", "")
        draft = draft_of(work.files.place_for(name))
        try:
            with draft.open("xb") as file:
                async for piece in request.stream():
                    file.write(piece)
            await run_in_threadpool(actions.keep, work, draft, name)
        finally:
            discard([draft])
        return _json({})

    return endpoint


def _check_length(request: Request, most: int) -> None:
    """Before any of the body is read. The server lets no more through than is stated."""
    if "transfer-encoding" in request.headers:
        raise InputError("A request must state its length.")
    if int(request.headers.get("content-length", 0)) > most:
        raise TooLarge(f"That is over the limit of {most / 1e6:g} MB.")


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, ValidationError):
        faults = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return PlainTextResponse("; ".join(faults), 400)
    text = (
        f"{error.strerror}: {error.filename}" if isinstance(error, OSError) else message_of(error)
    )
    status = 413 if isinstance(error, TooLarge) else 400 if isinstance(error, InputError) else 500
    return PlainTextResponse(text.encode(errors="replace"), status)
