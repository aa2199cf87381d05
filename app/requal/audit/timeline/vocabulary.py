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
ACTIVE_RESULT = re.compile(f"^active$|{_ACTIVATION}")
# Known events that matter only when the row has no keyword: "approved release" is a release.
BYSTANDER = re.compile(
    _any("authori[sz]e[ds] approve[ds] accept(?:ed|s|ance) created queued reviewed", "验收 创建")
)
# A start that is plainly stated, even late in a row.
STATED_START = re.compile(f"{_ACTIVATION}|{_any('released activated (?:re-?)?dispatched', '放行')}")

# Before a keyword, these mean that it has not happened, or is about something else.
NOT_YET = re.compile(
    _any(
        r"not no never cannot \w+n't without until will must should may can to_$ missing hold\w* held "
        r"a?wait\w* request\w* block\w* refus\w* reject\w* prevent\w* den(?:y|ie[ds]) expect\w* plan\w* "
        "progress interim draft partial non-?terminal lease lock",
        "未 不得 不要 不予 禁止 等待 暂缓 暂不 拒绝 请求 申请 进度 阶段 草稿",
    )
)
# These two are matched just after the keyword, and at the start of the result column.
_REFUSED = _any("refused denied blocked held rejected cancell?ed failed skipped requested pending")
NO_START = re.compile(
    rf"\W*(?:[\w-]+ ){{0,3}}?{_REFUSED}|\W*{_any('notes?')}|.{{0,4}}?(?:失败|被拒|拒绝|取消|阻止|暂缓)"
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
MACHINERY = re.compile("^$|runtime|system|dispatcher|scheduler|lifecycle|watcher|ledger|系统|运行时|调度")
