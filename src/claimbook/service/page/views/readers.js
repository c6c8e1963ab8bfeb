// Whom a funder lets read its deposits, such as a Safe's bookkeeper.

import { request } from "../api.js";
import { Dialog, addressField } from "../dialog.js";
import { announce, html, refresh } from "../dom.js";
import { button, hex, section } from "../parts.js";
import { network, sentence, short } from "../words.js";

const MEANING = "A reader sees your deposits and their jobs, and can move nothing.";

export function readers(grants) {
  const row = ({ reader, chain }) =>
    html(
      "li.heading",
      { "data-key": `${reader} ${chain}` },
      hex(reader, { full: true }),
      chain !== null && html("span.hint", `On ${network(chain)} only`),
      button(`Remove ${short(reader)}`, () => remove(reader), "button.quiet"),
    );
  return section("Readers", grants.show(row, `None. ${MEANING}`), button("Add a reader", add));
}

function add() {
  const dialog = new Dialog("Add a reader");
  const submit = async ({ reader }) => {
    await request("PUT", `/readers/${reader}`);
    dialog.close();
    refresh();
  };
  dialog.ask(addressField("reader", "Reader", { required: true, hint: MEANING }), {
    label: "Add",
    submit,
  });
}

async function remove(reader) {
  try {
    await request("DELETE", `/readers/${reader}`);
    announce(`${short(reader)} is no longer a reader.`);
  } catch (error) {
    announce(sentence(error.message));
  }
  refresh();
}
