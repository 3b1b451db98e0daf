"""The middleware that every request passes: access, limits on bytes in flight, and timing."""

import time
from contextlib import closing

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from app.errors import log_fault
from app.routes.access import check_access
from app.routes.statuses import RETRY_SOON, error_reply
from app.routes.transfers import Budget, OverBudgetError, Transfer
from app.service import Service

BODIES_HELD = 4  # of the largest size: enough to keep the writers busy
REPLIES_HELD = 1  # of that size too: a reply that is being read is soon gone
CLIENT_LEFT = 499  # nginx's status for a request that its client gave up


class Gate:
    def __init__(self, app: ASGIApp, service: Service) -> None:
        self._app = app
        self._settings = service.settings
        self._requests = service.metrics.requests
        largest = service.settings.max_body
        self._budgets = Budget(BODIES_HELD * largest), Budget(REPLIES_HELD * largest)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        transfer = Transfer(scope, receive, send, self._budgets, self._settings.client_timeout)
        refusal = None
        try:
            with closing(transfer):
                check_access(scope, self._settings)
                await self._app(scope, transfer.receive, transfer.send)
        except HTTPException as error:
            refusal = error_reply(error.status_code, error.detail, error.headers)
        except OverBudgetError as error:
            refusal = error_reply(503, str(error), RETRY_SOON)
        except ClientDisconnect:
            pass
        except Exception as error:
            log_fault(error)
            refusal = error_reply(500, "an internal error, which the server has logged")
        if refusal is not None and transfer.status is None:
            await refusal(scope, transfer.receive, transfer.send)
        operation = getattr(scope.get("route"), "name", "none")
        timer = self._requests.labels(operation, transfer.status or CLIENT_LEFT)
        timer.observe(time.perf_counter() - started)
        return await transfer.finish()
