"""One scorer over HTTP. No request can name a file, and none is logged."""

import asyncio
import json
import socket
from collections.abc import Sequence
from ipaddress import ip_address
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from pydantic import Field, TypeAdapter, ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

import nodulekit
from nodulekit.scoring.contract import result_type, sample_type
from nodulekit.scoring.samples import without_repeats
from nodulekit_cli.console import tell
from nodulekit_cli.gate import Gate, Rejected, Rejection, problem

MAX_BODY_BYTES = 64 << 20
MAX_BATCH = 1000
MIN_TOKEN_LENGTH = 16
_MOST_PROBLEMS = 20
_JSON = "application/json"
_DECODER = json.JSONDecoder(object_pairs_hook=without_repeats)


def serve(scorer: str, host: str, port: int, token: str | None, names: Sequence[str]) -> None:
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        raise nodulekit.InputError(f"--host {host}: needs an IP address; give a name with --allow-host") from None
    if token is None and not address.is_loopback:
        raise nodulekit.InputError(f"--host {host}: other machines could connect, so set a token in NODULEKIT_TOKEN")
    if token is not None and len(token) < MIN_TOKEN_LENGTH:
        raise nodulekit.InputError(f"the token is too easy to guess; use at least {MIN_TOKEN_LENGTH} characters")
    app = create_app(nodulekit.Scorer(scorer), token, names)
    family, shown = (socket.AF_INET6, f"[{address}]") if address.version == 6 else (socket.AF_INET, address)
    with socket.create_server((str(address), port), family=family, backlog=1024) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        tell([f"serving on http://{shown}:{listener.getsockname()[1]}; see /openapi.json. For research use only."])
        config = uvicorn.Config(app, log_level="error", access_log=False, proxy_headers=False, ws="none")
        uvicorn.Server(config).run([listener])


class Queue:
    """Samples that arrive in one turn of the event loop share a run of the graph. A thread would cost more."""

    def __init__(self, scorer: nodulekit.Scorer) -> None:
        self.scorer = scorer
        self.waiting: dict[asyncio.Future[nodulekit.Result], nodulekit.Sample] = {}

    def score(self, sample: nodulekit.Sample) -> asyncio.Future[nodulekit.Result]:
        loop = asyncio.get_running_loop()
        if not self.waiting:
            loop.call_soon(self._run)
        self.waiting[answer := loop.create_future()] = sample
        return answer

    def _run(self) -> None:
        waiting, self.waiting = {a: sample for a, sample in self.waiting.items() if not a.cancelled()}, {}
        try:
            for answer, result in zip(waiting, self.scorer.score_each(list(waiting.values())), strict=True):
                answer.set_result(result)
        except Exception as error:
            for answer in waiting:
                answer.set_exception(error)


def create_app(scorer: nodulekit.Scorer, token: str | None = None, names: Sequence[str] = ()) -> FastAPI:
    """`names` are those that a Host header may have, beside loopback and the address that was connected to."""
    scorer.require_sound_runtime()
    sample: Any = sample_type(scorer.card)
    one, many = TypeAdapter(sample), TypeAdapter(Annotated[list[sample], Field(min_length=1, max_length=MAX_BATCH)])
    results, queue = TypeAdapter(list[nodulekit.Result]), Queue(scorer)
    card = scorer.card.model_dump_json(exclude={"test_vectors"})

    def score_many(body: bytes) -> bytes:
        return results.dump_json(list(scorer.score(many.validate_python(_parse(body)))))

    async def score(request: Request) -> Response:
        given = nodulekit.Sample.model_validate(one.validate_python(_parse(await _body(request))))
        return Response((await queue.score(given)).model_dump_json(), media_type=_JSON)

    async def score_batch(request: Request) -> Response:
        return Response(await run_in_threadpool(score_many, await _body(request)), media_type=_JSON)

    async def get_card(request: Request) -> Response:
        return Response(card, media_type=_JSON)

    async def health(request: Request) -> Response:
        return Response('{"status":"ok"}', media_type=_JSON)

    # The stock documentation pages would load scripts from another site.
    quiet: Any = dict.fromkeys(("tracing", "metrics", "logs", "auto_configure"), False)
    app = FastAPI(docs_url=None, redoc_url=None, redirect_slashes=False, telemetry=quiet)
    app.add_route("/score", score, ["POST"])
    app.add_route("/score/batch", score_batch, ["POST"])
    app.add_route("/card", get_card, ["GET"])
    app.add_route("/health", health, ["GET"])
    for kind in (ValidationError, nodulekit.NodulekitError, HTTPException, Rejected, ClientDisconnect):
        app.add_exception_handler(kind, _reject)
    app.add_middleware(Gate, token=token, names=names)
    document = _openapi(scorer.card, one, many, needs_token=token is not None)
    app.openapi = lambda: document  # type: ignore[method-assign]
    return app


async def _body(request: Request) -> bytes:
    # A web page can send any other type to this machine without asking first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != _JSON:
        raise Rejected(415, "Content-Type", f"needs to be {_JSON}")
    body, stated = bytearray(), int(request.headers.get("content-length", 0))
    if stated <= MAX_BODY_BYTES:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                break
    if max(stated, len(body)) > MAX_BODY_BYTES:
        raise Rejected(413, "body", f"larger than the limit of {MAX_BODY_BYTES >> 20} MiB; send smaller batches")
    return bytes(body)


def _parse(body: bytes) -> Any:
    try:
        return _DECODER.decode(body.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise Rejected(400, "body", f"not valid JSON: {error}") from None


async def _reject(request: Request, error: Exception) -> Response:
    """Says which field is at fault, and never repeats its value."""
    if isinstance(error, Rejected):
        return error.response()
    if isinstance(error, HTTPException):
        return problem(error.status_code, [("path", error.detail)], error.headers)
    if not isinstance(error, ValidationError):
        return problem(422, [("body", str(error))])
    faults = error.errors(include_url=False, include_input=False, include_context=False)[:_MOST_PROBLEMS]
    unknown = "this scorer has no such field; /card lists its modalities, features and conditions"
    return problem(
        413 if faults[0]["type"] == "too_long" else 422,
        [
            (
                ".".join(map(str, fault["loc"])) or "body",
                unknown if fault["type"] == "extra_forbidden" else fault["msg"],
            )
            for fault in faults
        ],
    )


def _openapi(
    card: nodulekit.ModelCard, one: TypeAdapter[Any], many: TypeAdapter[Any], needs_token: bool
) -> dict[str, Any]:
    """Written out, since the routes are plain ones: FastAPI's own parameter handling would cost as much as scoring."""
    result: Any = result_type(card)
    outputs = {"result": result, "results": list[result], "card": nodulekit.ModelCard, "health": dict[str, str]}
    adapters = {"one": one, "many": many} | {k: TypeAdapter(v) for k, v in (outputs | {"no": Rejection}).items()}
    schemas, shared = TypeAdapter.json_schemas(
        [(key, "validation", adapter) for key, adapter in adapters.items()], ref_template="#/components/schemas/{model}"
    )

    def content(key: str) -> dict[str, Any]:
        return {"content": {_JSON: {"schema": schemas[key, "validation"]}}}

    def operation(name: str, summary: str, answer: str, body: str | None = None) -> dict[str, Any]:
        responses = {
            "200": {"description": summary, **content(answer)},
            "4XX": {"description": "The fields at fault", **content("no")},
        }
        return (
            {"operationId": name, "summary": summary, "responses": responses}
            | ({"requestBody": {"required": True, **content(body)}} if body else {})
            | ({"security": [{"token": []}]} if needs_token and name != "health" else {})
        )

    return {
        "openapi": "3.1.0",
        "info": {"title": card.name, "version": nodulekit.__version__, "description": card.intended_use},
        "paths": {
            "/score": {"post": operation("score", "One sample's result, which may be a refusal", "result", "one")},
            "/score/batch": {"post": operation("score_batch", "A result per sample, in order", "results", "many")},
            "/card": {"get": operation("card", "The model card, without its test vectors", "card")},
            "/health": {"get": operation("health", "The service is up", "health")},
        },
        "components": {"schemas": shared["$defs"], "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }
