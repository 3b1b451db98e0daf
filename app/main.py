"""Puts the service together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version

from fastapi import FastAPI, Response
from fastapi_offline import FastAPIOffline
from threadpoolctl import threadpool_limits

from app.history import keep_history
from app.openapi import complete_document
from app.routes import (
    batches,
    change,
    columns,
    dashboard,
    documentation,
    estimates,
    findings,
    gauges,
    operations,
    periods,
    snapshots,
    statuses,
    streams,
)
from app.routes.gate import Gate
from app.service import Service
from app.settings import Settings
from app.streams.live import Sources


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    # Requests are the unit of parallelism: BLAS threads under them only fight for the cores.
    with closing(app.state.service) as service, threadpool_limits(1):
        historian = asyncio.create_task(keep_history(service))
        yield
        historian.cancel()


def create_app(settings: Settings | None = None, sources: Sources | None = None) -> FastAPI:
    """Claim the data folder, until the app shuts down; StartupError if it cannot be used."""
    app = FastAPIOffline(  # /docs runs beside users' data, so it loads no script from elsewhere
        title="steadymean",
        summary="A running mean that outliers do not move.",
        version=version("steadymean"),
        docs_url=None,
        redoc_url=None,
        static_url="/docs/assets",
        default_response_class=Response,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=statuses.HANDLERS,
        lifespan=_lifespan,
    )
    app.state.service = Service(settings or Settings(), sources or Sources())
    app.add_middleware(Gate, service=app.state.service)
    app.include_router(batches.router)
    app.include_router(estimates.router)
    app.include_router(columns.router)
    app.include_router(findings.router)
    app.include_router(change.router)
    app.include_router(periods.router)
    app.include_router(gauges.router)
    app.include_router(streams.router)
    app.include_router(snapshots.router)
    app.include_router(operations.router)
    app.include_router(dashboard.router)
    app.include_router(documentation.router)
    complete_document(app)
    return app
