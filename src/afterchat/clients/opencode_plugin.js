// `afterchat connect opencode` writes this file, and overwrites any change to it.
import { execFile } from "node:child_process"

const START = __START__
const PROMPT = __PROMPT__
const TOOL = __TOOL__
const FILE_TOOLS = ["read", "edit", "multiedit", "write", "patch", "apply_patch", "bash"]

function run(command, said) {
  return new Promise((resolve) => {
    const hook = execFile(command[0], command.slice(1), { cwd: said.cwd, timeout: 15000 }, (_, output) => {
      try {
        resolve(JSON.parse(output).hookSpecificOutput.additionalContext)
      } catch {
        resolve("")
      }
    })
    // A hook that has ended early must not end OpenCode with a broken pipe.
    hook.stdin?.on("error", () => {})
    hook.stdin?.end(JSON.stringify(said))
  }).catch(() => "")
}

export const Afterchat = async ({ directory: cwd }) => {
  // One for each session, until it is compacted: a prompt that changed with every request could never be cached.
  const briefings = new Map()
  const brief = (session_id, source) => briefings.set(session_id, run(START, { cwd, session_id, source }))
  const briefing = (session_id) => {
    if (!briefings.has(session_id)) brief(session_id, "startup")
    return briefings.get(session_id)
  }
  return {
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      const text = await briefing(sessionID)
      if (text) output.system.push(text)
    },
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const typed = parts.filter((part) => part.type === "text" && !part.synthetic)
      if (!PROMPT || !typed.length) return
      // The briefing goes first, so that what it has is not said again.
      await briefing(sessionID)
      const prompt = typed.map((part) => part.text).join("\n")
      const text = await run(PROMPT, { cwd, session_id: sessionID, prompt })
      // Parts are in the order of their ids. A synthetic one is not shown as the user's words.
      const id = `${parts.at(-1).id}a`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },
    "tool.execute.after": async ({ tool, sessionID, args }, result) => {
      if (!TOOL || !FILE_TOOLS.includes(tool) || typeof result?.output !== "string") return
      const text = await run(TOOL, { cwd, session_id: sessionID, tool_name: tool, tool_input: args })
      if (text) result.output += `\n\n${text}`
    },
    event: async ({ event }) => {
      if (event.type === "session.compacted") brief(event.properties.sessionID, "compact")
    },
  }
}
