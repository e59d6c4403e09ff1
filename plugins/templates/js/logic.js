// What the plugin does. Nothing here touches Bulkhead, so plain Node can test it.

/** @type {(name: string) => string} */
export function greeting(name) {
  if (!name.trim()) throw new RangeError("the name is empty");
  return `Hello, ${name.trim()}!`;
}

/** @type {(text: string) => number} */
export function countWords(text) {
  return text.split(/\s+/).filter(Boolean).length;
}
