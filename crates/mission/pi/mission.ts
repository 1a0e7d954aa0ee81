// Gives Pi a mission's four tools. Each is a call to the scheduler, which runs in the gateway's container.
import { randomUUID } from "node:crypto";
import { connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { Type, type TSchema } from "typebox";

const SCHEDULER_PORT = 61078;
const MAX_REQUEST = 4 << 20;
const RETRY_MILLISECONDS = 500;
const TASK = process.env.ORION_TASK ?? "main";

type Answer = { Ok: { text: string; ends_turn: boolean } } | { Err: string };

async function send(request: string, signal: AbortSignal | undefined): Promise<Answer> {
  const socket = connect({ port: SCHEDULER_PORT, host: "127.0.0.1", signal });
  socket.write(request);
  return JSON.parse(Buffer.concat(await socket.toArray()).toString()) as Answer;
}

/** Repeats a call until it is answered. Its id lets the scheduler act on it only once. */
async function call(tool: string, input: unknown, signal: AbortSignal | undefined): Promise<Answer> {
  const request = `${JSON.stringify({ ask: "tool", task: TASK, call: randomUUID(), tool: { [tool]: input } })}\n`;
  if (Buffer.byteLength(request) > MAX_REQUEST) return { Err: "the call is over 4 MiB" };
  for (;;) {
    try {
      return await send(request, signal);
    } catch {
      // The gateway may be restarting. If the call was aborted instead, the sleep throws.
      await sleep(RETRY_MILLISECONDS, undefined, { signal });
    }
  }
}

function optionalText(description: string): TSchema {
  return Type.Optional(Type.String({ description }));
}

function optionalCount(description: string): TSchema {
  return Type.Optional(Type.Integer({ minimum: 0, description }));
}

const headers = Type.Optional(Type.Record(Type.String(), Type.String(), { description: "Request headers" }));

interface Tool {
  name: string;
  description: string;
  fields: Record<string, TSchema>;
}

const TOOLS: Tool[] = [
  {
    name: "wait",
    description:
      "Ends this turn and resumes the conversation when the first of the given things happens. " +
      "Waiting costs no tokens and may last for days.",
    fields: {
      until: optionalText("A time, such as 2030-01-31T09:00:00Z"),
      seconds: optionalCount("A length of time"),
      url: optionalText(
        "Wakes when a GET of this URL differs from the last one, or matches the pattern. The answer gets a receipt",
      ),
      pattern: optionalText("A regular expression for the URL's body"),
      headers,
      every: optionalCount("Seconds between looks at the URL (default 60)"),
      delegate: optionalText("Wakes when this delegate has ended"),
      operator: Type.Optional(Type.Boolean({ description: "Wakes when the operator writes" })),
    },
  },
  {
    name: "delegate",
    description:
      "Gives a task to a fresh conversation in this container and returns at once. " +
      "Its last message comes back as its result.",
    fields: {
      task: Type.String({ description: "The whole task. The delegate sees nothing else of this conversation" }),
    },
  },
  {
    name: "fetch",
    description:
      "Has the gateway make one HTTP request and keep a receipt of it. " +
      "Redirects are not followed and cookies are not stored.",
    fields: {
      url: optionalText("An http or https URL"),
      method: optionalText("GET by default, or POST with a body"),
      headers,
      body: optionalText("The request's body"),
      receipt: optionalText("Instead of a request, show this receipt again"),
      offset: optionalCount("With receipt, the byte of the body to start at"),
    },
  },
  {
    name: "complete",
    description:
      "Ends the mission with an outside reply as evidence. " +
      "The quote must be in the reply's receipt, from an HTTPS host, " +
      "and in no request of this mission and no receipt from before the message. " +
      "The reply is left unconfirmed, for the operator to judge, " +
      "if no earlier receipt of the same request lacks the quote, " +
      "or if that site was also reached other than by fetch and wait.",
    fields: {
      message_receipt: optionalText(
        "The receipt of the message that was answered. Omitted only if it was not sent by fetch",
      ),
      reply_receipt: Type.String({ description: "The receipt that holds the reply" }),
      quote: Type.String({ description: "The reply's own words, exactly" }),
      summary: Type.String({ description: "What was achieved, for the operator" }),
    },
  },
];

export default function (pi: ExtensionAPI): void {
  for (const { name, description, fields } of TOOLS) {
    pi.registerTool({
      name,
      label: name,
      description,
      parameters: Type.Object(fields),
      async execute(_id, input, signal) {
        const answer = await call(name, input, signal);
        if ("Err" in answer) throw new Error(answer.Err);
        return { content: [{ type: "text", text: answer.Ok.text }], details: {}, terminate: answer.Ok.ends_turn };
      },
    });
  }
}
