"""What a browser keeps for the console. The API reads no cookie, and is sent none."""

from urllib.parse import quote, unquote

from starlette.requests import Request
from starlette.responses import Response

from requal.contract import limits

TOKEN = "requal_token"
NOTICE = "requal_notice"
SIGN_ON = "requal_sign_on"
SEEN = "requal_seen"
_SECONDS = {
    SEEN: 30 * limits.DAY,
    TOKEN: limits.SESSION_SECONDS,
    NOTICE: limits.MINUTE,
    SIGN_ON: 10 * limits.MINUTE,
}


def read(request: Request, name: str) -> str:
    return unquote(request.cookies.get(name, ""))


def write(request: Request, response: Response, name: str, value: str) -> None:
    """An empty value removes the cookie."""
    response.set_cookie(
        name,
        quote(value, safe=""),
        max_age=_SECONDS[name] if value else 0,
        path="/console",
        secure=is_https(request),
        httponly=True,
        samesite="lax",  # Strict would withhold it from an alert's link, which is followed from another site
    )


def is_https(request: Request) -> bool:
    # A proxy that ends TLS may not say so, but the browser does. Believing either can only add protection.
    said = [request.headers.get("origin", ""), request.headers.get("x-forwarded-proto", "")]
    if (referrer := request.headers.get("referer", "")).startswith(f"https://{request.url.netloc}/"):
        said.append(referrer)  # a GET has no Origin, and another site's scheme says nothing of ours
    if sign_on := request.app.state.services.sign_on:  # whose requests are GETs, with no Origin
        said.append(sign_on.public_url or "")
    return any(word.startswith("https") for word in (request.scope["scheme"], *said))
