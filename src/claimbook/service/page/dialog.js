// A modal dialog that shows one form at a time, and the fields that go into one.

import { announce, html } from "./dom.js";
import { sentence } from "./words.js";

let fields = 0;

export class Dialog {
  #element = html("dialog", { "aria-labelledby": "dialog-title" });
  #title;

  constructor(title) {
    this.#title = title;
    document.querySelector("dialog")?.close();
    this.#element.addEventListener("close", () => {
      this.#element.remove();
      // The button that opened it may be gone, now that its step is taken.
      if (document.activeElement === document.body) document.querySelector("h1")?.focus();
    });
    document.body.append(this.#element);
    this.#element.showModal();
  }

  get open() {
    return this.#element.open;
  }

  close() {
    this.#element.close();
  }

  /**
   * Show a form, and return it. `submit` gets what was typed, and a function that reports
   * progress. It never runs twice at once, and what it throws is shown with the form intact.
   */
  ask(content, { label, submit, back }) {
    const error = html("p.error", { role: "alert" });
    const progress = html("p.progress", { role: "status" });
    const go = label && html("button.primary", label);
    const leave = () => (back ? this.#show(back) : this.close());
    const leaving = html("button", { type: "button", onclick: leave }, back ? "Back" : "Close");
    const busy = (state) => {
      form.ariaBusy = go.ariaDisabled = state;
      leaving.disabled = state && Boolean(back);
    };
    const onsubmit = async (event) => {
      event.preventDefault();
      if (form.ariaBusy === "true") return;
      busy(true);
      error.textContent = "";
      try {
        await submit(typedInto(form), (words) => (progress.textContent = words));
      } catch (trouble) {
        error.textContent = sentence(trouble.message);
        if (!this.open) announce(error.textContent);
      } finally {
        progress.textContent = "";
        busy(false);
      }
    };
    const onclick = (event) => {
      // The second half of a double click would land on the next form's button.
      if (event.detail > 1 && event.target === go) event.preventDefault();
      if (event.target.matches("a")) this.close();
    };
    const close = { type: "button", "aria-label": "Close", onclick: () => this.close() };
    const form = html(
      "form",
      { onsubmit, onclick, autocomplete: "off" },
      html(
        "header",
        html("h2", { id: "dialog-title", tabindex: -1 }, this.#title),
        html("button.quiet", close, "×"),
      ),
      html("div.fields", content),
      html("footer", error, progress, html("div.actions", (back || !go) && leaving, go)),
    );
    // A field that is wrong cannot take the focus while it is folded away.
    form.addEventListener("invalid", unfold, true);
    this.#show(form);
    return form;
  }

  #show(form) {
    this.#element.replaceChildren(form);
    (form.querySelector("input, textarea, select") ?? form.querySelector("h2")).focus();
  }
}

const unfold = ({ target }) => target.closest("details")?.setAttribute("open", "");

/** What is left empty is left out, so that the service's default holds. */
function typedInto(form) {
  const typed = [...new FormData(form)].map(([name, value]) => [name, value.trim()]);
  return Object.fromEntries(typed.filter(([, value]) => value));
}

export function field(name, label, { hint, tag = "input", options, known, ...attributes } = {}) {
  const id = `field-${++fields}`;
  const list = known?.length ? `${id}-known` : null;
  const described = hint && `${id}-hint`;
  return html(
    "div.field",
    html("label", { for: id }, label),
    html(tag, { id, name, list, "aria-describedby": described, ...attributes }, options),
    list && html("datalist", { id: list }, known.map((value) => html("option", { value }))),
    hint && html("p.hint", { id: described }, hint),
  );
}

export const addressField = (name, label, more) =>
  field(name, label, {
    tag: "input.hex",
    placeholder: "0x…",
    pattern: "\\s*0x[0-9a-fA-F]{40}\\s*",
    title: "0x and 40 hex digits",
    spellcheck: "false",
    autocapitalize: "off",
    ...more,
  });

export const amountField = (name, label, more) =>
  field(name, label, { inputmode: "decimal", ...more });

/** One of several `[value, label, explanation]`. None is chosen until the person chooses. */
export function choice(name, legend, options, onchange) {
  const option = ([value, label, explanation]) =>
    html(
      "label.option",
      html("input", { type: "radio", name, value, required: true }),
      html("span", html("strong", label), html("span.hint", explanation)),
    );
  return html("fieldset", { onchange }, html("legend", legend), options.map(option));
}
