"""Finds which column plays which role."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Row(NamedTuple):
    """A row's cells by role. A role that no column plays is empty."""

    time: str
    date: str
    actor: str
    event: str
    result: str
    sequence: str
    id: str
    cites: str


# Best name first.
# "Row", "#" and 序号 are left out of `sequence`: people number rows after sorting by time.
_NAMES = {
    "time": "timestamp datetime date_time time at ts when occurred_at created_at 时间 時間 时间戳 时刻",
    "date": "date day 日期",
    "actor": "actor role agent worker who component assignee task task_id subject "
    "角色 执行者 执行方 参与者 主体 组件 任务",
    "event": "event event_type event_kind kind action type activity what description message "
    "事件 动作 操作 类型 描述",
    "result": "result outcome to_state new_state status 结果 結果 状态",
    "sequence": "logical_seq logical_sequence logical_order logical_clock seq sequence event_seq seq_no "
    "sequence_number lsn 逻辑序号 逻辑顺序 逻辑时钟",
    "id": "report_id id event_id 报告编号 报告id 事件编号 事件id",
    "cites": "cites cited_reports cited_report_ids report_ids report_refs evidence_ref evidence_refs "
    "bindings binds based_on reports references refs evidence depends_on 引用 引用报告 依据",
}
_EXACT = {role: [name.replace("_", "") for name in names.split()] for role, names in _NAMES.items()}
# Headers such as `time_bjt` and `actor_or_component`. Roles that can prove a release match only exactly.
_LOOSE = {
    "time": re.compile(r"\b(?:time|timestamp|datetime)\b|\bat$|时间|時間"),
    "actor": re.compile(r"\b(?:actor|role|agent|worker|component)\b|角色|主体|组件|执行|参与"),
    "event": re.compile(r"\b(?:event|action)\b|^what\b|事件"),
}


def words(header: str) -> str:
    """`Event_Time (UTC)` and `eventTime UTC` are both `event time utc`."""
    header = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", header))
    return " ".join(re.findall(r"[^\W_]+", header.casefold())) or header.strip()


def _squeezed(header: str) -> str:
    return words(header).replace(" ", "")


def find_columns(headers: Sequence[str], chosen: Mapping[str, str]) -> dict[str, int]:
    """Each role's position: as the user chose, else by its usual names, else by a word in a longer name."""
    names = [_squeezed(header) for header in headers]
    found = {
        role: names.index(_squeezed(name))
        for role, name in chosen.items()
        if name and _squeezed(name) in names
    }
    for role, usual in _EXACT.items():
        _assign(found, role, chosen, [names.index(name) for name in usual if name in names])
    for role, pattern in _LOOSE.items():
        _assign(found, role, chosen, [i for i, header in enumerate(headers) if pattern.search(words(header))])
    # With no column for citations, a release names its reports where a report names itself.
    if "id" in found and "cites" not in {*found, *chosen} and re.match("report|报告", names[found["id"]]):
        found["cites"] = found["id"]
    return found


def _assign(found: dict[str, int], role: str, chosen: Mapping[str, str], positions: list[int]) -> None:
    free = [position for position in positions if position not in found.values()]
    if free and role not in found and role not in chosen:
        found[role] = free[0]


def header_score(cells: Sequence[str], chosen: Mapping[str, str]) -> int:
    """How much a line looks like the header, rather than a title or data. Zero if it cannot be."""
    found = find_columns(cells, chosen)
    if "event" not in found or len(found) < 2:
        return 0
    return len(found) + sum(
        role in chosen or _squeezed(cells[i]) in _EXACT[role] for role, i in found.items()
    )
