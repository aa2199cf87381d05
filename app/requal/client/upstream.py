"""Fetches the upstream outputs that an assignment had no room for."""

import time

from requal.client.api import Api
from requal.client.bodies import name
from requal.contract.attempts import Assignment, Directive, Heartbeat
from requal.contract.reports import Report


async def fetch_omitted(api: Api, assignment: Assignment) -> None:
    """In place, under the attempt's token. It keeps the lease meanwhile, and so fails if that is lost."""
    renewed_at = time.monotonic()
    for bound in assignment.upstream:
        if bound.output_omitted:
            if (now := time.monotonic()) - renewed_at > assignment.task.lease_seconds / 3:
                await api.post(
                    f"/v1/attempts/{name(assignment.attempt.id)}/heartbeat", Heartbeat(), Directive
                )
                renewed_at = now
            bound.output = (await api.get(f"/v1/reports/{name(bound.report_id)}", Report)).output
            bound.output_omitted = False
