"""Workers: a handler or a command, run for each task under a lease that the worker keeps."""

from requal.worker.commands import Finished, run_command
from requal.worker.jobs import AsyncJob, Job
from requal.worker.results import Result
from requal.worker.state import Interrupted
from requal.worker.worker import Abandoned, Worker

__all__ = ["Abandoned", "AsyncJob", "Finished", "Interrupted", "Job", "Result", "Worker", "run_command"]
