"""Every size, depth, count and duration that Requal bounds.

docs/reference.md lists those with a docstring. Most others bound one field, and show in the OpenAPI spec.
"""

KIB = 1024
MIB = 1024 * KIB
MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# Sizes. A JSON value is measured in its compact UTF-8 form.
BODY_BYTES = 16 * MIB
"""A request's body."""
LARGE_BODY_BYTES = 64 * KIB
VALUE_BYTES = MIB
"""A task's `input`, `checkpoint` or `output`."""
ARGUMENTS_BYTES = 256 * KIB
"""An operation's `arguments` or `result`."""
TARGET_ANSWER_BYTES = 4 * MIB
"""A connected target's answer."""
PROGRESS_BYTES = 2 * KIB
"""A heartbeat's `progress`."""
JSON_DEPTH = 64
"""Levels of nesting in JSON."""
NAME_CHARS = 128
LABEL_CHARS = 512
REASON_CHARS = 16_000
DIAGNOSTIC_CHARS = 16_000
"""A summary or an error."""
EXPRESSION_CHARS = 2_000
URL_CHARS = 2_000
IDEMPOTENCY_KEY_CHARS = 255
SECRET_CHARS = 16_000
PING_BODY_BYTES = 10_000
CLAIM_BYTES = 16 * MIB
"""The tasks of one claim (a larger task comes alone)."""
ASSIGNMENT_BYTES = 32 * MIB
"""An assignment (past it, the worker fetches the largest upstream outputs)."""
LOG_WRITE_BYTES = 512 * KIB
"""One write to a log."""
LOG_BYTES = 4 * MIB
"""An attempt's log (the latest lines are kept)."""
LOG_LINE_CHARS = 4_000
"""A line of a log."""
FEED_PAYLOAD_BYTES = 16 * KIB
"""A payload in the event feed (an export has them all)."""

# Counts.
BODY_VALUES = 600_000
"""JSON values in one body."""
BATCH_ITEMS = 1_000
PAGE_ITEMS = 500
CLAIM_TASKS = 100
CLAIM_QUEUES = 50
PREREQUISITES = 1_000
BATCH_PREREQUISITES = 10_000
"""Prerequisites in one batch or grant."""
PRIORITY = 1_000_000
ATTEMPTS = 100
REWORK = 100
RERUNS = 1_000
YIELDS = 10_000
CHILDREN = 1_000
"""A task's children."""
TREE_TASKS = 10_000  # below one task, which a stop reaches in one transaction
TREE_DEPTH = 10
DELEGATION_QUEUES = 50
CAPACITY = 1_000_000
PAUSED_QUEUES = 1_000
"""A workspace's paused queues."""
LIMITED_QUEUES = 200
"""A workspace's queues with limits."""
RATE = 10_000  # dispatches in one window
COST_USD = 1_000_000  # of one attempt, or of one budget
MODEL_TOKENS = 10**12  # likewise
COST_PLACES = 6
USAGE_DAYS = 366
POLICIES = 1_000
"""A workspace's policy rules."""
CONFIG_ENTRIES = 10_000  # in each section
APPROVALS = 10
APPROVERS = 50
GROUPS = 200  # of one principal
LIMIT_AMOUNT = 10**18
PREVIEWED_OPERATIONS = 1_000
LOG_LINES = 10_000  # in one write
GRANT_USES = 10_000
GRANT_HOLDS = 100
GRANT_SCOPE = 100  # queues, and schedules
TOKENS_PER_PRINCIPAL = 100
"""A principal's tokens."""
SESSIONS_PER_PRINCIPAL = 100
"""A principal's sessions (past it, the oldest ends)."""
OPERATIONS_PER_TASK = 10_000
"""A task's operations."""
QUESTIONS_PER_TASK = 100
"""A task's questions."""
QUESTION_OPTIONS = 20
SENDS_PER_OPERATION = 100
"""An operation's sends."""
LATE_REPORTS_PER_ATTEMPT = 10
CHANNELS = 100
"""A workspace's channels."""
SECRETS = 1_000
"""A workspace's secrets."""
CALLS_PER_TARGET = 500
"""A replica's concurrent calls to one target."""
TARGET_ITEMS = 100  # in each of a target's lists: headers, patterns, evidence
EXPORTS = 8
"""A replica's concurrent exports, one for each workspace."""
DELIVERY_TRIES = 100
ALERT_THRESHOLD = 10_000
PUSH_WORKERS = 1_000
"""A workspace's push workers."""
PUSHED_TASKS = 1_000
SCHEDULES = 10_000
"""A workspace's schedules."""
DECLARED_SCHEDULES = 200
"""Schedules that one worker declares."""
PINGS_PER_MINUTE = 60
"""A schedule's pings in a minute."""
HISTORY_ITEMS = 100
"""Earlier errors, reviews and operations in an assignment, each."""

# Durations, in seconds.
WAIT_SECONDS = 60
EXPRESSION_SECONDS = 1
"""Evaluating all the CEL for one request."""
UPLOAD_SECONDS = 60
"""Uploading a body."""
SEND_SECONDS = 10 * MINUTE
EXPORT_PAUSE_SECONDS = 60
"""A pause by an export's reader."""
LEASE_SECONDS = DAY
DEADLINE_SECONDS = 30 * DAY
BACKOFF_SECONDS = DAY
LOG_SECONDS = 7 * DAY
"""Keeping a log."""
GRANT_TTL_SECONDS = 7 * DAY
APPROVAL_TTL_SECONDS = 7 * DAY
LIMIT_WINDOW_SECONDS = 366 * DAY
REPLAY_WINDOW_SECONDS = 365 * DAY
TOKEN_TTL_SECONDS = 3_650 * DAY
SESSION_SECONDS = 7 * DAY
IDEMPOTENCY_SECONDS = DAY
INTERVAL_SECONDS = 366 * DAY
RATE_SECONDS = DAY
SUMMARY_SECONDS = 366 * DAY
# A worker hears within one lease that its attempt has ended, and then has this long to end the work.
WIND_DOWN_SECONDS = MINUTE
# However long the lease, a retry allows only this long for that worker to hear.
ENDING_NOTICE_SECONDS = 10 * MINUTE
# How long after its report a worker that delivers by itself has for the receipt.
RECEIPT_SECONDS = 5 * MINUTE
ATTEMPT_TOKEN_SECONDS = 7 * DAY
"""Using an attempt's token after it ends, to record a result or confirm a stop."""
