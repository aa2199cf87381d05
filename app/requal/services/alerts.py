"""Telling channels of incidents: once when one passes their threshold, then until it is acknowledged."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from requal.contract.incidents import Incident
from requal.rules.incidents import SEVERITIES
from requal.services import incidents, outbox
from requal.services.outbox import Letter
from requal.services.paging import Paging
from requal.services.work import Work
from requal.store import deliveries, endpoints
from requal.store import incidents as incident_store
from requal.store.session import LOCK_OR_SKIP
from requal.store.tables.channels import ChannelRow
from requal.store.tables.deliveries import DeliveryRow
from requal.store.tables.incidents import IncidentRow

# How many of the incidents that are already open a channel hears of when it is set.
_BACKLOG = 20
_TASKS_NAMED = 5


async def announce(work: Work) -> None:
    """For the incidents that this transaction's symptoms have opened or joined."""
    if not work.symptoms:
        return
    silenced_on: defaultdict[str, set[str]] = defaultdict(set)
    for symptom, task in incidents.silenced_failures(work):
        if task.delivery and task.delivery.channel:
            silenced_on[symptom.signature].add(task.delivery.channel)
    await _tell(work, list(work.db.held(IncidentRow)), await endpoints.channels(work.db), silenced_on)


async def catch_up(work: Work, channel: ChannelRow) -> None:
    waiting, _ = await incident_store.page(work.db, ["detected"], None, None, Paging(limit=_BACKLOG))
    await _tell(work, waiting[::-1], [channel], {})


async def sweep_reminders(work: Work, delivery_ids: list[str]) -> None:
    found = await work.db.by_id(DeliveryRow, delivery_ids, LOCK_OR_SKIP)
    due = [alert for alert in found.values() if alert.remind_at and alert.remind_at <= work.now]
    about = await work.db.by_id(IncidentRow, [alert.incident_id for alert in due if alert.incident_id])
    channels = {channel.name: channel for channel in await endpoints.channels(work.db)}
    for alert in due:
        incident, channel = about[alert.incident_id or ""], channels.get(alert.channel or "")
        alert.remind_at = None
        work.db.save(alert)
        if incident.state != "detected" or channel is None or channel.remind_seconds is None:
            continue
        if alert.state == "pending":  # reminders must not pile up behind an endpoint that is down
            alert.remind_at = work.after(channel.remind_seconds)
        else:
            _alert(work, incident, channel, "incident.reminder")


async def _tell(
    work: Work,
    found: Sequence[IncidentRow],
    channels: Sequence[ChannelRow],
    silenced_on: Mapping[str, set[str]],
) -> None:
    """A repeating failure also goes to the channel that its runs asked to spare, whatever its topics."""
    pairs = [
        (incident, channel)
        for incident in found
        if incident.state == "detected"
        for channel in channels
        if _wants(channel, incident)
        or (incident.count > 1 and channel.name in silenced_on.get(incident.signature, ()))
    ]
    told = await deliveries.alerted(work.db, [incident.id for incident, _ in pairs])
    for incident, channel in pairs:
        if (incident.id, channel.name) not in told:
            _alert(work, incident, channel, "incident.detected")


def _wants(channel: ChannelRow, incident: IncidentRow) -> bool:
    severe_enough = SEVERITIES.index(incident.severity) >= SEVERITIES.index(channel.min_severity)
    return "incidents" in channel.topics and severe_enough and incident.count >= channel.min_count


def _alert(work: Work, incident: IncidentRow, channel: ChannelRow, type_: str) -> None:
    remind_at = work.after(channel.remind_seconds) if channel.remind_seconds else None
    about = {"incident_id": incident.id, "channel": channel.name, "remind_at": remind_at}
    outbox.send(work, outbox.add(work, "alert", _letter(incident, type_), **about))


def _letter(incident: IncidentRow, type_: str) -> Letter:
    still = "Still unacknowledged: " if type_ == "incident.reminder" else ""
    times = "once, at" if incident.count == 1 else f"{incident.count} times since"
    lines = [f"Severity {incident.severity}. Seen {times} {incident.first_seen_at:%Y-%m-%d %H:%M} UTC."]
    if incident.tasks:
        more = " and more" if len(incident.tasks) > _TASKS_NAMED else ""
        lines.append(f"Tasks: {', '.join(incident.tasks[:_TASKS_NAMED])}{more}.")
    data = {"incident": Incident.model_validate(incident).model_dump(mode="json")}
    return Letter(type_, still + incident.title, "\n".join(lines), f"incidents/{incident.id}", data)
