"""A recovery that does what a person was shown, or nothing."""

from requal.contract.documents import canonical, digest
from requal.contract.errors import refusal
from requal.contract.recoveries import RecoveryPlan, RecoveryPlanRequest
from requal.services import recovery_plans
from requal.services.callers import Caller
from requal.services.work import Work


def digest_of(plan: RecoveryPlan) -> str:
    return digest(canonical([step.model_dump() for step in plan.steps]))


async def carry_out(work: Work, caller: Caller, given: RecoveryPlanRequest, previewed: str) -> RecoveryPlan:
    plan = await recovery_plans.carry_out(work, caller, given)
    if digest_of(plan) != previewed:  # raising rolls the recovery back
        raise refusal(
            "attempt_mismatch", "The tasks have changed since the preview, so nothing was done. Look again."
        )
    return plan
