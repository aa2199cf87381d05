from requal.api.routing import Call, Id, Paged, new_router, refuses
from requal.contract.base import Page
from requal.contract.channels import SecretRotation
from requal.contract.pushes import PushWorker, PushWorkerRequest
from requal.services.delivery import pushes

router = new_router("Push dispatch")


@router.get("/push-workers")
async def list_push_workers(call: Call, paging: Paged) -> Page[PushWorker]:
    return await call.read(pushes.search, paging)


@router.put("/push-workers/{name}", openapi_extra=refuses("limit_reached"))
async def set_push_worker(call: Call, name: Id, given: PushWorkerRequest) -> PushWorker:
    """Have Requal claim for this principal, and post it the assignments. Its secret is shown once."""
    return await call.write(pushes.put, name, given)


@router.delete("/push-workers/{name}")
async def remove_push_worker(call: Call, name: Id) -> PushWorker:
    return await call.write(pushes.remove, name)


@router.post("/push-workers/{name}/rotate")
async def rotate_push_worker_secret(call: Call, name: Id, given: SecretRotation) -> PushWorker:
    return await call.write(pushes.rotate, name, given)
