// A search box with Previous and Next buttons, whose ids start with one word.

import { byId } from "./dom.js";

export class Pager {
  #places = []; // the `next` of each page before this one
  #next = null;

  constructor(word) {
    this.part = (name) => byId(`${word}-${name}`);
  }

  get search() {
    return this.part("search").value.trim();
  }

  /** Where this page starts; undefined for the first. */
  get place() {
    return this.#places.at(-1);
  }

  rewind() {
    this.#places = [];
  }

  reset() {
    this.part("search").value = "";
    this.rewind();
  }

  listen(refresh) {
    const on = (name, event, turn) =>
      this.part(name).addEventListener(event, () => {
        turn();
        this.#next = null; // until the new page says what follows it
        refresh();
      });
    on("search", "input", () => this.rewind());
    on("previous", "click", () => this.#places.pop());
    on("next", "click", () => this.#next && this.#places.push(this.#next));
  }

  /** Not `disabled`, which would take the focus from the button that was just pressed. */
  draw(next) {
    this.#next = next;
    this.part("previous").ariaDisabled = !this.#places.length;
    this.part("next").ariaDisabled = !next;
    this.part("pages").hidden = !next && !this.#places.length;
  }
}
