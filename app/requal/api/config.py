from requal.api.routing import Call, new_router, refuses
from requal.contract.config import Config, ConfigPlan, ConfigRequest
from requal.services.config import config

router = new_router("Configuration")


@router.get("/config", openapi_extra=refuses("role_required"))
async def get_config(call: Call) -> Config:
    """The workspace's policies, targets, channels, schedules, queues and access. Secrets appear by name."""
    return await call.read(config.get)


# Not a POST, whose fingerprint would be stored: the body may hold a URL that is a secret.
@router.put(
    "/config",
    openapi_extra=refuses(
        *("channel_in_use", "commands_disabled", "illegal_move", "last_admin", "limit_reached"),
        *("permission_exceeded", "secret_key_required", "unknown_channel", "unknown_secret"),
    ),
)
async def apply_config(
    call: Call, given: ConfigRequest, dry_run: bool = False, prune: bool = False
) -> ConfigPlan:
    """All or nothing. `prune` removes what a given section does not list. A problem's `errors` say where."""
    return await config.apply(
        call.core, call.services.tools, call.caller, given, dry_run=dry_run, prune=prune
    )
