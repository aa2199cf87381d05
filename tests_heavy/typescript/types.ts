// Compiled and never run. Each error that is expected must be there.
import { Client, type Job, type Schemas, Worker } from "requal";

const client = new Client();
const claim: Schemas["Claim"] = {};
const { assignments } = await client.post("/v1/claims", { body: claim });
const leaseSeconds: number = assignments[0].task.lease_seconds;
const created: Schemas["Task"] = await client.post("/v1/tasks", { body: { title: "Defaults may be left out" } });
const exported: Response = await client.get("/v1/export");
for await (const task of client.list("/v1/tasks", { query: { limit: 5 } })) task.id.toUpperCase();
new Worker((job: Job<{ pages: number }>) => job.createChildren([{ title: job.input.pages.toFixed() }]));

// @ts-expect-error: no such route
await client.get("/v1/taks");
// @ts-expect-error: not with this method
await client.delete("/v1/tasks");
// @ts-expect-error: no path
await client.get("/v1/tasks/{task_id}");
// @ts-expect-error: no body
await client.post("/v1/tasks");
// @ts-expect-error: no such field
await client.post("/v1/tasks", { body: { title: "Test", lease: 5 } });
// @ts-expect-error: no such member of the answer
(await client.get("/v1/me")).colour;
// @ts-expect-error: no list
client.list("/v1/me");
// @ts-expect-error: no key
new Worker((job) => job.send({ target: "prod", action: "deploy" }));
