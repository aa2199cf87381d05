/** Like `JSON.stringify`, but it refuses what that would quietly change, such as a Map or NaN. */
export function toJson(value: unknown): string {
  return JSON.stringify(value ?? null, (_, member: unknown) => {
    const kind = Object.prototype.toString.call(member).slice("[object ".length, -1);
    if (kind === "Number" && !Number.isFinite(member)) throw new TypeError(`${member} is not JSON.`);
    if (!["Object", "Array", "String", "Number", "Boolean", "Null", "Undefined"].includes(kind)) {
      throw new TypeError(`A value of type ${kind} is not JSON.`);
    }
    return member;
  });
}

/** A plain copy. One that is longer than `maxChars` becomes the start of its text. */
export function snapshot(value: unknown, maxChars = Infinity): unknown {
  const text = toJson(value);
  return text.length > maxChars ? text.slice(0, maxChars) : JSON.parse(text);
}

/** Undefined if the text is not JSON. */
export function parsed(text: string): any {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
