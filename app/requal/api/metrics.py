from fastapi import Response
from fastapi.responses import PlainTextResponse

from requal.api.routing import Call, new_router

router = new_router("Health", prefix="")


@router.get("/metrics", response_class=PlainTextResponse)
async def get_metrics(call: Call) -> Response:
    """Prometheus text: this workspace, and this replica's requests."""
    return Response(await call.services.metrics.scrape(call.caller), media_type="text/plain; version=0.0.4")
