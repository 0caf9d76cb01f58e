// Reads a form as the body of a request. A field's data-type names its reader.
const READERS = {
  text: String,
  number: Number,
  percent: (text) => Number(text) / 100,
  json: JSON.parse,
  lines: (text) => text.split("\n").map((line) => line.trim()).filter(Boolean),
  shares: (text) => text.split(/[\s,/%]+/).filter(Boolean).map(Number),
  "word-or-number": (text) => (Number.isNaN(Number(text)) ? text : Number(text)),
};

export function bodyOf(form) {
  const body = {};
  for (const field of form.querySelectorAll("[data-key]")) {
    const { key, type, within } = field.dataset;
    if (!field.value.trim()) continue;
    const owner = within ? (body[within] ??= Object.create(null)) : body;
    try {
      owner[key] = READERS[type](field.value.trim());
    } catch {
      throw new Error(`${field.labels[0].firstChild.textContent.trim()}: this is not valid JSON.`);
    }
  }
  return body;
}
