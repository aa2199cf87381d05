"""Telling channels when an incident passes their threshold, stays unacknowledged, worsens or mends."""

from itertools import product

from requal.contract.incidents import Incident, IncidentFilter
from requal.rules.incidents import SEVERITIES
from requal.services.delivery import outbox
from requal.services.delivery.outbox import Content
from requal.services.paging import Paging
from requal.services.recovery import incidents
from requal.services.runtime.work import Work
from requal.store.database.session import LOCK_OR_SKIP
from requal.store.queries import deliveries, endpoints
from requal.store.queries import incidents as incident_store
from requal.store.tables.channels import ChannelRow
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.incidents import IncidentRow

# How many of the incidents that are already open a channel hears of when it is set.
_BACKLOG = 20
_TASKS_NAMED = 5
_PREFIXES = {
    "incident.reminder": "Still unacknowledged: ",
    "incident.escalated": "Worse: ",
    "incident.mended": "All clear: ",
}


async def announce(work: Work) -> None:
    """For the incidents that this transaction has opened, joined or mended."""
    news = [(subject, kind) for subject, kind, _ in work.events if isinstance(subject, IncidentRow)]
    if not news:
        return
    silenced_on = {
        (symptom.signature, task.delivery.channel)
        for symptom, task in incidents.silenced_failures(work)
        if task.delivery
    }
    told = await deliveries.alerted(work.db, [incident.id for incident, _ in news])
    for (incident, kind), channel in product(news, await endpoints.channels(work.db)):
        has_heard = (incident.id, channel.name) in told
        # A repeating failure also goes to the channel that its runs asked to spare, whatever its topics.
        is_spared = incident.count > 1 and (incident.signature, channel.name) in silenced_on
        if has_heard and kind in ("incident.escalated", "incident.mended"):
            _alert(work, incident, channel, kind)
        elif not has_heard and _awaits_person(incident) and (_wants(channel, incident) or is_spared):
            _alert(work, incident, channel, "incident.detected")


async def catch_up(work: Work, channel: ChannelRow) -> None:
    wanted = IncidentFilter(state=["detected"], mended=False)
    waiting, _ = await incident_store.page(work.db, wanted, Paging(limit=_BACKLOG))
    told = await deliveries.alerted(work.db, [incident.id for incident in waiting])
    for incident in reversed(waiting):
        if _wants(channel, incident) and (incident.id, channel.name) not in told:
            _alert(work, incident, channel, "incident.detected")


async def sweep_reminders(work: Work, delivery_ids: list[str]) -> None:
    found = await work.db.by_id(DeliveryRow, delivery_ids, LOCK_OR_SKIP)
    due = [alert for alert in found.values() if alert.remind_at and alert.remind_at <= work.now]
    about = await work.db.by_id(IncidentRow, [alert.incident_id for alert in due if alert.incident_id])
    latest = set((await deliveries.alerted(work.db, list(about))).values())
    channels = {channel.name: channel for channel in await endpoints.channels(work.db)}
    for alert in due:
        incident, channel = about[alert.incident_id or ""], channels.get(alert.channel or "")
        alert.remind_at = None
        work.db.save(alert)
        if not (channel and channel.remind_seconds and _awaits_person(incident) and alert.id in latest):
            continue
        if alert.state == "pending":  # reminders must not pile up behind an endpoint that is down
            alert.remind_at = work.after(channel.remind_seconds)
        else:
            _alert(work, incident, channel, "incident.reminder")


def _awaits_person(incident: IncidentRow) -> bool:
    return incident.state == "detected" and incident.mended_at is None


def _wants(channel: ChannelRow, incident: IncidentRow) -> bool:
    severe_enough = SEVERITIES.index(incident.severity) >= SEVERITIES.index(channel.min_severity)
    return "incidents" in channel.topics and severe_enough and incident.count >= channel.min_count


def _alert(work: Work, incident: IncidentRow, channel: ChannelRow, type_: str) -> None:
    remind_at = work.after(channel.remind_seconds) if channel.remind_seconds else None
    about = {"incident_id": incident.id, "channel": channel.name, "remind_at": remind_at}
    outbox.send(work, outbox.add(work, "alert", _content(incident, type_), **about))


def _content(incident: IncidentRow, type_: str) -> Content:
    times = "once, at" if incident.count == 1 else f"{incident.count} times since"
    lines = [f"Severity {incident.severity}. Seen {times} {incident.first_seen_at:%Y-%m-%d %H:%M} UTC."]
    if incident.tasks:
        more = " and more" if len(incident.tasks) > _TASKS_NAMED else ""
        lines.append(f"Tasks: {', '.join(incident.tasks[:_TASKS_NAMED])}{more}.")
    data = {"incident": Incident.model_validate(incident).model_dump(mode="json")}
    return Content(
        type_, _PREFIXES.get(type_, "") + incident.title, "\n".join(lines), f"incidents/{incident.id}", data
    )
