// Times, counts and names as text. Times are in UTC, as the store's are by default.

function formatter(options) {
  const format = new Intl.DateTimeFormat("en-GB", { timeZone: "UTC", ...options });
  return (time) => format.format(new Date(time));
}

export const day = formatter({ day: "numeric", month: "short", year: "numeric" });
export const clock = formatter({ hour: "2-digit", minute: "2-digit" });
export const moment = (time) => `${day(time)}, ${clock(time)}`;
/** An undated thing has only the time when it was stored, which is not its date. */
export const dated = (time) => (time ? moment(time) : "undated");

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const signed = (value) => `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(2)}`;
export const spaced = (name) => name.replaceAll("_", " ");

export function clipped(text, most = 400) {
  return text.length > most
    ? `${text
        .slice(0, most)
        .toWellFormed()
        .replace(/\uFFFD$/, "")}…`
    : text;
}

export const timeOf = (source) => source.at ?? source.recorded_at;
export const authorOf = (source) => source.speaker ?? source.role ?? source.kind;

/** A note's text, or all the free text of a source. */
export const contentOf = (item) => [item.title, item.text, item.ocr].filter(Boolean).join("\n");
