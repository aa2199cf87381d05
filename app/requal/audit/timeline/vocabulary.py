"""The English and Chinese words by which an event's kind is known. They match lower-case text."""

import re


def _any(english: str, chinese: str = "") -> str:
    """A pattern for any of the space-separated patterns. English ones match whole words; `_` is a space."""
    whole_words = rf"(?<![a-z])(?:{'|'.join(english.split()).replace('_', ' ')})(?![a-z])"
    return f"(?:{'|'.join([whole_words, *chinese.split()])})"


_ACTIVATION = _any(
    "inbox.{0,24}?active to_active",
    r"[>→]\s?active (?:进入|转入|转为|移入|移至)\s?active "
    r"(?:收件箱|inbox).{0,12}?(?:active|活动|活跃|执行|进行)",
)
_RELEASE = _any("release[ds]? releasing (?:re-?)?activat(?:e[ds]?|ion) unblocked", "放行 释放 釋放 激活")
_DISPATCH = _any(
    "(?:re-?)?dispatch(?:e[ds])? (?:re)?start(?:ed|s)? reassigned reopened "
    "claimed retry retried woken? wakes?",
    "派发 派發 派单 重派 分派 调度 唤醒 启动 重试",
)
_REPORT = _any("report(?:ed|s)?", r"报告 報告 回执 汇报 ^(?:task\s)?(?:completed|finished|done|succeeded)$")
_OTHER = _any(
    "authori[sz]ation approval heartbeat grant comment note review(?!.*active)", "授权 授權 审批 心跳"
)

KEYWORD = re.compile(
    f"(?P<release>{_ACTIVATION}|{_RELEASE})|(?P<dispatch>{_DISPATCH})|(?P<report>{_REPORT})|(?P<other>{_OTHER})"
)
AGAIN = re.compile(_any(r"again re-?(?:dispatch|start|assign|open|tr[yi])\w*", "重 再次"))
ACTIVE_RESULT = re.compile(f"^active$|{_ACTIVATION}")
# Known events that matter only when the row has no keyword: "approved release" is a release.
UNRELATED = re.compile(
    _any("authori[sz]e[ds] approve[ds] accept(?:ed|s|ance) created queued reviewed", "验收 创建")
)
# A start that is plainly stated, even late in a row.
STATED_START = re.compile(f"{_ACTIVATION}|{_any('released activated (?:re-?)?dispatched', '放行')}")

# Before a keyword, these mean that it has not happened, or is about something else.
NEGATION = re.compile(
    _any(
        r"not no never cannot \w+n't until will must should may can to_be lease lock progress",
        "未 不得 不要 不予 禁止 暂不",
    )
)
UNFULFILLED = re.compile(
    _any(
        r"to_$ without missing hold\w* held a?wait\w* request\w* block\w* refus\w* reject\w* prevent\w* "
        r"den(?:y|ie[ds]) expect\w* plan\w* reads? interim draft partial non-?terminal",
        "等待 暂缓 拒绝 请求 申请 进度 阶段 草稿",
    )
)
# These two are matched just after the keyword, and at the start of the result column.
NO_START = re.compile(
    r"\W*(?:of \S+ |to \S+ )?(?:is |was )?"
    + _any(
        "refused denied blocked held rejected cancell?ed failed skipped requested notes?",
        ".{0,4}?(?:失败|拒绝|取消|阻止|暂缓)",
    )
)
NO_REPORT = re.compile(
    r"\W*(?:is |was |still )*"
    + _any(
        "missing requested pending overdue due draft (?:in_)?progress running "
        "not_(?:yet|received|written|found|filed|submitted)",
        "缺失 未到 未提交 进行中",
    )
)
# Actors that record what happens to others.
SYSTEM_ACTOR = re.compile("^$|runtime|system|dispatcher|scheduler|lifecycle|watcher|ledger|系统|运行时|调度")
# `DEV-01` and `dev-agent` are DEV. `DEVOPS` and `dev-tools` are not.
END_OF_NAME = "(?![a-z0-9]|-(?!task|agent|worker|session|lifecycle|report)[a-z])"
