// The server's messages are written for programmers. These say the same in the page's terms.

const IN_PAGE_TERMS = [
  [/^This user has nothing with the id .*/s, "It is no longer stored. Press Refresh."],
  [
    /distilled by the next recommend\(\) or flush\(\) that has a model/,
    "waits for a recommendation or a retry",
  ],
  [/\bflush\((parked=True)?\)/g, "Retry"],
  [/\b(?:api_key|base_url) \((MEMORIST_[^)]*)\)/g, "$1"],
  [/\bPass MEMORIST_/g, "Set MEMORIST_"],
  [/\bbase_url\b/g, "MEMORIST_BASE_URL"],
  [/\bwindow_chars\b/g, "MEMORIST_WINDOW_CHARS"],
  [/`/g, ""],
];

export const inPageTerms = (message) =>
  IN_PAGE_TERMS.reduce((text, [written, shown]) => text.replace(written, shown), message);
