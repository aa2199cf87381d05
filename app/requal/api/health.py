from typing import Any

from fastapi import APIRouter, Request, Response

from requal.contract.health import Health
from requal.services.monitoring.health import HealthService

router = APIRouter(tags=["Health"], generate_unique_id_function=lambda route: route.name)

_MAY_FAIL: dict[int | str, dict[str, Any]] = {503: {"model": Health, "description": "A check has failed."}}


@router.get("/health/live")
async def check_live(request: Request) -> Health:
    """The process answers. It does not touch the database."""
    return _service(request).live()


@router.get("/health/ready", responses=_MAY_FAIL)
async def check_ready(request: Request, response: Response) -> Health:
    """The database answers, with the schema that this version needs."""
    return _with_status(response, await _service(request).ready())


@router.get("/health", responses=_MAY_FAIL)
async def check_health(request: Request, response: Response) -> Health:
    """Each part of the service. It says nothing of any task."""
    return _with_status(response, await _service(request).full())


def _service(request: Request) -> HealthService:
    service: HealthService = request.app.state.services.health
    return service


def _with_status(response: Response, health: Health) -> Health:
    if health.status == "fail":
        response.status_code = 503
        response.headers["Retry-After"] = "1"
    return health
