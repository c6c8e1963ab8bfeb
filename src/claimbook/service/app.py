"""A `Service` as an ASGI application: the API, the page, and the duties while it runs."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from fastapi import APIRouter, FastAPI
from fastapi.responses import FileResponse
from starlette.concurrency import run_in_threadpool
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from claimbook.service import problems
from claimbook.service.answers import Problem
from claimbook.service.callers import Door
from claimbook.service.duties import Duties
from claimbook.service.guard import Guard
from claimbook.service.metrics import Metrics
from claimbook.service.parts import Service
from claimbook.service.routes import access, budgets, escrows, operators, plans, sending, statements

PAGE = Path(__file__).with_name("page")
"""`index.html` is served as `/`, and every file here under `/page/`."""

# Routes are tried in order, so holds come first.
_ROUTERS = budgets, escrows, plans, sending, access, operators, statements


def create_app(service: Service, extra: APIRouter | None = None) -> ASGIApp:
    """The application. Its lifespan starts the duties, and at the end closes the service."""
    duties = Duties(service)

    @asynccontextmanager
    async def lifespan(_app: FastAPI) -> AsyncIterator[None]:
        duties.start()
        yield
        await run_in_threadpool(duties.stop)
        await run_in_threadpool(service.close)

    app = FastAPI(
        title="Claimbook",
        version=access.VERSION,
        summary="Deposits, allocations, budgets and holds, for those who have a part in them.",
        lifespan=lifespan,
        docs_url=None,  # both of these pages load from a CDN
        redoc_url=None,
        redirect_slashes=False,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(problems.HANDLED, problems.explain),
    )
    metrics = Metrics(service, duties)
    app.state.service, app.state.duties, app.state.metrics = service, duties, metrics
    app.state.door = Door(service.book, service.limits)
    for module in _ROUTERS:
        app.include_router(module.router)
    if extra:  # the demo's wallets
        app.include_router(extra)
    document = _completed(app.openapi())
    app.openapi = lambda: document  # type: ignore[method-assign]
    app.add_route("/", lambda _request: FileResponse(PAGE / "index.html"), name="page")
    app.mount("/page", StaticFiles(directory=PAGE), name="page_file")
    return Guard(app, service.public_url, metrics.observe)


def _completed(document: dict[str, Any]) -> dict[str, Any]:
    """Add what FastAPI cannot know: the ledger's own schemas, and that errors are problems."""
    schemas = document["components"]["schemas"]
    del schemas["HTTPValidationError"], schemas["ValidationError"]
    assert schemas.keys().isdisjoint(budgets.COMPONENTS)
    schemas |= budgets.COMPONENTS | {"Problem": Problem.model_json_schema()}
    content = {problems.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    for methods in document["paths"].values():
        for operation in methods.values():
            operation["responses"].pop("422", None)
            operation["responses"]["default"] = {"description": "A problem", "content": content}
    return document
