// Sends each of Pi's tool calls and results to Orion's supervisor, in the form that Claude Code's hooks use.
import { spawn } from "node:child_process";
import type { ExtensionAPI, ToolCallEvent, ToolResultEvent } from "@earendil-works/pi-coding-agent";

// Orion fills in the path of its binary.
const HOOK = "@ORION@";

/** Resolves to the reason for a refusal, or to undefined. Any failure is a refusal. */
function ask(name: string, event: ToolCallEvent | ToolResultEvent, cwd: string): Promise<string | undefined> {
  const payload = {
    hook_event_name: name,
    tool_name: event.toolName,
    tool_input: event.input,
    tool_response: "content" in event ? event.content : undefined,
    cwd,
  };
  return new Promise((resolve) => {
    const hook = spawn(HOOK, ["__hook"], { stdio: ["pipe", "ignore", "pipe"] });
    let said = "";
    const fail = (error: Error): void => {
      said ||= `orion: the hook failed: ${error.message}`;
    };
    hook.stderr.on("data", (data: Buffer) => (said += data.toString()));
    hook.on("error", fail).stdin.on("error", fail);
    hook.on("close", (status) => {
      resolve(status === 0 ? undefined : said.trim() || "orion: the hook failed");
    });
    hook.stdin.end(JSON.stringify(payload));
  });
}

export default function (pi: ExtensionAPI): void {
  pi.on("tool_call", async (event, context) => {
    const reason = await ask("PreToolUse", event, context.cwd);
    return reason === undefined ? undefined : { block: true, reason };
  });
  pi.on("tool_result", async (event, context) => {
    await ask(event.isError ? "PostToolUseFailure" : "PostToolUse", event, context.cwd);
  });
}
