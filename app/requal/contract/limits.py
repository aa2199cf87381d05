"""Every size, depth, count and duration that Requal bounds."""

KIB = 1024
MIB = 1024 * KIB
MINUTE = 60
HOUR = 60 * MINUTE
DAY = 24 * HOUR

# Sizes. A JSON value is measured in its compact UTF-8 form.
BODY_BYTES = 16 * MIB
LARGE_BODY_BYTES = 64 * KIB
VALUE_BYTES = MIB
ARGUMENTS_BYTES = 256 * KIB
TARGET_ANSWER_BYTES = 4 * MIB
PROGRESS_BYTES = 2 * KIB
JSON_DEPTH = 64
NAME_CHARS = 128
LABEL_CHARS = 512
REASON_CHARS = 16_000
DIAGNOSTIC_CHARS = 16_000
EXPRESSION_CHARS = 2_000
URL_CHARS = 2_000
IDEMPOTENCY_KEY_CHARS = 255
SECRET_CHARS = 16_000
PING_BODY_BYTES = 10_000
# A claim takes no more tasks than fit in this, with all that they carry. A larger task goes alone...
CLAIM_BYTES = 16 * MIB
# ...and past this, its upstream outputs are left for the worker to fetch.
ASSIGNMENT_BYTES = 32 * MIB
# Of an attempt's log, the latest lines that fit are kept: of one write, and in all.
LOG_WRITE_BYTES = 512 * KIB
LOG_BYTES = 4 * MIB
LOG_LINE_CHARS = 4_000
# The feed leaves out larger payloads; an export has them all.
FEED_PAYLOAD_BYTES = 16 * KIB

# Counts.
BODY_VALUES = 600_000  # members and items in one body
BATCH_ITEMS = 1_000
PAGE_ITEMS = 500
CLAIM_TASKS = 100
CLAIM_QUEUES = 50
PREREQUISITES = 1_000
BATCH_PREREQUISITES = 10_000  # of all the tasks in a batch, or all the holds of a grant
PRIORITY = 1_000_000
ATTEMPTS = 100
REWORK = 100
RERUNS = 1_000
YIELDS = 10_000
CHILDREN = 1_000  # of one task
TREE_TASKS = 10_000  # below one task, which a stop reaches in one transaction
TREE_DEPTH = 10
DELEGATION_QUEUES = 50
CAPACITY = 1_000_000
PAUSED_QUEUES = 1_000
LIMITED_QUEUES = 200
RATE = 10_000  # dispatches in one window
COST_USD = 1_000_000  # of one attempt, or of one budget
COST_PLACES = 6
TOKENS = 10**12
USAGE_DAYS = 366
POLICIES = 1_000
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
SESSIONS_PER_PRINCIPAL = 100  # past it, the oldest ends
OPERATIONS_PER_TASK = 10_000
QUESTIONS_PER_TASK = 100
QUESTION_OPTIONS = 20
SENDS_PER_OPERATION = 100
LATE_REPORTS_PER_ATTEMPT = 10
CHANNELS = 100
SECRETS = 1_000
CALLS_PER_TARGET = 500  # at once on a replica
TARGET_ITEMS = 100  # in each of a target's lists: headers, patterns, evidence
EXPORTS = 8  # at once on a replica
DELIVERY_TRIES = 100
ALERT_THRESHOLD = 10_000
PUSH_WORKERS = 1_000
PUSHED_TASKS = 1_000
SCHEDULES = 10_000
DECLARED_SCHEDULES = 200  # by any one worker
PINGS_PER_MINUTE = 60  # of one schedule
# An assignment quotes this many earlier errors, reviews and operations each, the latest ones.
HISTORY_ITEMS = 100

# Durations, in seconds.
WAIT_SECONDS = 60
EXPRESSION_SECONDS = 1  # for all that are run on one request
UPLOAD_SECONDS = 60
SEND_SECONDS = 10 * MINUTE
EXPORT_PAUSE_SECONDS = 60
LEASE_SECONDS = DAY
DEADLINE_SECONDS = 30 * DAY
BACKOFF_SECONDS = DAY
LOG_SECONDS = 7 * DAY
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
# How long after its attempt has ended an attempt token can still record a result or confirm a stop.
ATTEMPT_TOKEN_SECONDS = 7 * DAY
