"""Single sign-on, as the settings describe it."""

from requal.outbound.oidc import Provider
from requal.server.settings import Settings
from requal.services.access.sign_on import SignOn


def sign_on_of(settings: Settings) -> SignOn | None:
    if not (settings.oidc_issuer and settings.oidc_client_id):
        return None
    secret = settings.oidc_client_secret.get_secret_value() if settings.oidc_client_secret else None
    return SignOn(
        Provider(settings.oidc_issuer, settings.oidc_client_id, secret, settings.oidc_scopes),
        settings.oidc_access,
        settings.oidc_name_claim,
        settings.oidc_groups_claim,
        settings.oidc_session_seconds,
        settings.public_url,
    )
