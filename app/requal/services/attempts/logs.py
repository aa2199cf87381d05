"""Attempts' logs. A write locks no task and no attempt, records no event, and touches no clock."""

from collections.abc import Iterator, Sequence
from itertools import islice

from requal.contract import limits
from requal.contract.errors import Refused, not_found
from requal.contract.logs import LogLength, LogLine, LogPage, LogWrite
from requal.rules import liveness
from requal.rules import logs as rules
from requal.services.paging import Paging, bad_cursor
from requal.services.runtime.callers import Caller
from requal.services.runtime.core import Core
from requal.services.runtime.signals import Topics
from requal.services.runtime.work import Item, Work, answer_each
from requal.store.queries import logs as store
from requal.store.tables.attempts import AttemptRow
from requal.store.tables.logs import LogChunkRow

# What a row costs besides its text, so that many tiny writes are bounded too.
_CHUNK_BYTES = 128
_CURSOR_DIGITS = 18


async def write(work: Work, items: Sequence[Item[LogWrite]]) -> list[LogLength | Refused]:
    """Also for an attempt that has ended: its last lines often say why."""
    attempts = await work.db.by_id(AttemptRow, [item.id for item in items])
    await work.db.lock_names(*(f"log/{id_}" for id_ in attempts))
    lengths = await store.lengths(work.db, attempts)

    def append(item: Item[LogWrite]) -> LogLength:
        if (attempt := attempts.get(item.id)) is None:
            raise not_found("attempt", item.id)
        item.caller.require_own(attempt.id, attempt.claimant)
        content, dropped = rules.kept(item.body.lines)
        lines, size = lengths.get(attempt.id, (0, 0))
        chunk = LogChunkRow(
            attempt_id=attempt.id,
            workspace=work.workspace,
            last_line=lines + item.body.cut + dropped + content.count(b"\n"),
            total_bytes=size + len(content) + _CHUNK_BYTES,
            at=work.now,
            text=content.decode(),
        )
        work.db.add(chunk)
        lengths[attempt.id] = chunk.last_line, chunk.total_bytes
        return LogLength(lines=chunk.last_line)

    answers = answer_each(items, append)
    if excess := {
        id_: size - limits.LOG_BYTES for id_, (_, size) in lengths.items() if size > limits.LOG_BYTES
    }:
        await work.flush()
        await store.trim(work.db, excess)
    work.topics.add(Topics.logs(work.workspace))
    return answers


async def follow(
    core: Core, caller: Caller, attempt_id: str, paging: Paging, tail: int | None, wait_seconds: float
) -> LogPage:
    return await core.signals.wait_for(
        [Topics.logs(caller.workspace)],
        wait_seconds,
        lambda: core.read(caller, read, attempt_id, paging, tail),
        lambda page: bool(page.items) or page.ended,
    )


async def read(work: Work, caller: Caller, attempt_id: str, paging: Paging, tail: int | None) -> LogPage:
    """From the cursor; with none, from the start or for the last `tail` lines."""
    attempt = await work.db.require(AttemptRow, attempt_id)
    caller.require_reader(attempt.task_id)
    length, _ = (await store.lengths(work.db, [attempt_id])).get(attempt_id, (0, 0))
    seen = _line_of(paging.cursor) if paging.cursor else max(length - (tail or length), 0)
    chunks = await store.after(work.db, attempt_id, seen, paging.limit)
    items = list(islice(_lines(chunks, seen), paging.limit))
    seen = items[-1].number if items else seen
    ended = seen >= length and liveness.ending(attempt, work.now) is not None
    return LogPage(items=items, next_cursor=str(seen), ended=ended)


def _line_of(cursor: str) -> int:
    if not (cursor.isascii() and cursor.isdigit()) or len(cursor) > _CURSOR_DIGITS:
        raise bad_cursor()
    return int(cursor)


def _lines(chunks: list[LogChunkRow], seen: int) -> Iterator[LogLine]:
    """A gap in the numbers is a cut, whoever made it: the writer, a limit or pruning."""
    for chunk in chunks:
        texts = chunk.text.split("\n")[:-1]
        before = chunk.last_line - len(texts)
        if (cut := before - seen) > 0:
            note = f"[{cut} {'line' if cut == 1 else 'lines'} cut]"
            yield LogLine(number=before, at=chunk.at, text=note, cut=cut)
        for number in range(max(before, seen) + 1, chunk.last_line + 1):
            yield LogLine(number=number, at=chunk.at, text=texts[number - before - 1])
        seen = chunk.last_line
