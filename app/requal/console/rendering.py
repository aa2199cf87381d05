"""The templates' environment."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from requal import __version__
from requal.console import assets, markdown, next_steps, text, tones, values
from requal.contract import limits
from requal.contract._states import state_text
from requal.contract._usage import budget_text, dollars, usage_text
from requal.rules.addresses import origin

_ENVIRONMENT = Environment(
    loader=PackageLoader("requal.console"),
    autoescape=True,
    finalize=text.revealed,
    undefined=StrictUndefined,
    lstrip_blocks=True,
    auto_reload=False,
)
_ENVIRONMENT.globals.update(
    asset=assets.address, limits=limits, next_steps=next_steps.SENTENCES, version=__version__
)
_ENVIRONMENT.tests.update(hiding=text.hides_something, markdown=markdown.is_markdown)
_ENVIRONMENT.filters.update(
    budget=budget_text,
    usage=usage_text,
    counted=text.counted,
    dollars=dollars,
    duration=text.duration,
    exact=text.exact,
    exact_word=text.exact_word,
    excerpt=text.excerpt,
    number=text.number,
    origin=origin,
    next_step=next_steps.after,
    readable=values.readable,
    sent_parts=values.sent_parts,
    verbatim=text.verbatim,
    prose=text.prose,
    relative=text.relative,
    short_id=text.short_id,
    short_ids=text.short_ids,
    words=text.words,
    reasons=tones.reasons,
    slot_kind=tones.slot_kind,
    slot_meaning=tones.slot_meaning,
    state=state_text,
    state_tone=tones.state_tone,
    tone=tones.tone,
)


def render(template: str, **context: Any) -> str:
    return _ENVIRONMENT.get_template(template).render(context)
