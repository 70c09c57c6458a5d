// `afterchat connect opencode` writes this file, and overwrites any change to it.
import { execFile } from "node:child_process"

const START = __START__

function briefing(cwd) {
  return new Promise((resolve) => {
    const hook = execFile(START[0], START.slice(1), { cwd, timeout: 15000 }, (_, output) => {
      try {
        resolve(JSON.parse(output).hookSpecificOutput.additionalContext)
      } catch {
        resolve("")
      }
    })
    hook.stdin?.end()
  })
}

export const Afterchat = async ({ directory }) => {
  // One for each session, until it is compacted: a prompt that changed with every request could never be cached.
  const briefings = new Map()
  return {
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      if (!briefings.has(sessionID)) briefings.set(sessionID, briefing(directory))
      const text = await briefings.get(sessionID)
      if (text) output.system.push(text)
    },
    event: async ({ event }) => {
      if (event.type === "session.compacted") briefings.delete(event.properties.sessionID)
    },
  }
}
