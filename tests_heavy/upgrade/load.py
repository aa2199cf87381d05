"""Workers and a submitter of 0.1.0, which stay up while their server is replaced.

They print each effect, and each write that the server has acknowledged. A first line of input lets the
held tasks go on, a second ends the submitting, and the end of input ends the work.
"""

import itertools
import json
import os
import sys
import threading

from requal import Client, Worker

PATIENCE_SECONDS = 600

admin = Client(retry_seconds=PATIENCE_SECONDS)
upgraded, ended = threading.Event(), threading.Event()


def say(what, task_id):
    os.write(1, f"{json.dumps([what, task_id])}\n".encode())


def handle(job):
    def hold_if(name):
        if job.task.id == name:
            say("held", name)
            upgraded.wait()

    def pay(permit):
        say("effect", job.task.id)
        hold_if("sending")
        if job.task.id == "unknown":
            raise TimeoutError("The target's reply was lost.")
        return f"paid {permit.arguments}"

    hold_if("unsent")
    return job.effect(pay, key="pay", target="bank", action="pay", arguments=job.task.title)


def submit():
    for id_ in itertools.chain(["unknown", "unsent", "sending"], map(str, itertools.count())):
        admin.tasks.create(id_, id=id_, review="waived", lease_seconds=PATIENCE_SECONDS)
        say("created", id_)
        if ended.wait(0.2):
            return


admin.policies.set("allow", target="bank")
worker = Worker(handle, concurrency=5)
threads = [threading.Thread(target=submit), threading.Thread(target=worker.run, kwargs={"signals": False})]
for thread in threads:
    thread.start()
sys.stdin.readline()
upgraded.set()
sys.stdin.readline()
ended.set()
threads[0].join()
say("submitted", "all")
sys.stdin.read()
worker.stop()
