// Requal's gate for OpenCode. `requal opencode install` writes this file, and replaces any change to it.
import { spawn } from "node:child_process"

const HOOK = HOOK_COMMAND_LINE
// Longer than a hook may wait for an approval.
const TIMEOUT_MS = 900_000

// Ask the hook. `answer` is fulfilled, with what it printed, only if it exits with 0.
function ask(event, input) {
  const child = spawn(HOOK[0], [...HOOK.slice(1), event])
  const timer = setTimeout(() => child.kill("SIGKILL"), TIMEOUT_MS)
  const printed = { stdout: "", stderr: "" }
  for (const name in printed) child[name].setEncoding("utf8").on("data", (text) => (printed[name] += text))
  child.stdin.on("error", () => {}).end(JSON.stringify(input))
  const answer = new Promise((resolve, reject) => {
    const block = (why) => reject(new Error(printed.stderr.trim() || `Requal blocked this call. ${why}`))
    child.on("error", (error) => block(`Its hook did not start: ${error.message}`))
    child.on("close", (code, signal) => (code === 0 ? resolve(printed.stdout) : block(`Its hook ended with ${code ?? signal}.`)))
  }).finally(() => clearTimeout(timer))
  // The hook takes a closed output to mean that the call is off.
  return { answer, withdraw: () => child.stdout.destroy() }
}

export const RequalGate = async ({ directory }) => {
  if (!process.env.REQUAL_TOKEN?.startsWith("rqa_")) return {}
  // OpenCode goes on without a plugin that throws here. A broken hook blocks each call instead.
  await ask("opencode-loaded", {}).answer.catch((error) => console.error(error.message))

  const waiting = new Set()
  const tickets = new Map()
  return {
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const call = { sessionID, aborted: false, ...ask("opencode-before", { tool, args, directory }) }
      waiting.add(call)
      const ticket = await call.answer.finally(() => waiting.delete(call))
      if (call.aborted) throw new Error("Requal blocked this call. Its session was aborted.")
      if (ticket) tickets.set(`${sessionID} ${callID}`, JSON.parse(ticket))
    },

    "tool.execute.after": async ({ tool, sessionID, callID }, answer) => {
      const ticket = tickets.get(`${sessionID} ${callID}`)
      if (!tickets.delete(`${sessionID} ${callID}`)) return
      // The call has run, so the model must get its answer. Unrecorded, its outcome ends up unknown.
      await ask("opencode-after", { tool, answer, ...ticket }).answer.catch(() =>
        console.error(`Requal could not record the result of operation ${ticket.operation}.`),
      )
    },

    // An abort does not cancel a hook: OpenCode would run the call whenever its approval came.
    event: async ({ event }) => {
      if (event.type !== "session.idle" && event.type !== "session.error") return
      for (const call of waiting) {
        if (call.sessionID !== event.properties.sessionID) continue
        call.aborted = true
        call.withdraw()
      }
    },
  }
}
