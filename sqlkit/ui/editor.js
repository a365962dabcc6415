// The editor is a transparent textarea on top of a coloured copy of its text, so the browser does the editing.

const KEYWORDS = new Set(
  `add all alter and as asc between bucket buckets by case cast clustered collection columns comment create cross
  cube current data database databases delimited desc describe distinct drop else end exists explain external
  false fields following format formatted from full group grouping having if in inner inpath insert into is items
  join keys lateral left like limit load local location map not null of on or order out outer over overwrite
  partition partitioned partitions preceding right rlike rollup row rows select semi set sets show sorted stored
  table tables tablesample tblproperties terminated then true truncate unbounded union use values view when where
  with`.split(/\s+/),
);
const TOKEN = new RegExp(
  [
    /(?<comment>--.*|\/\*[^]*?(?:\*\/|$))/,
    /(?<string>'(?:[^'\\]|\\[^])*'?|"(?:[^"\\]|\\[^])*"?)/,
    /(?<name>`[^`]*`?)/,
    /(?<parameter>\$\{[\w.:]+\})/,
    /(?<curly>[‘’“”])/,
    /(?<number>\d[\d.]*)/,
    /(?<word>[\p{L}_][\p{L}\d_]*)/u,
  ].map((part) => part.source).join("|"),
  "gu",
);
// The parts of a script that define its form. A change in them is sent to the server after a pause in typing.
const FORM_PARTS = /\$\{[\w.:]+\}|^\s*(--\s*param|set)\b.*/gim;
const MAX_HIGHLIGHTED_LENGTH = 50_000;
const MAX_HINTS = 8;
const PAUSE_MILLISECONDS = 700;

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function highlight(text) {
  const pieces = document.createDocumentFragment();
  let end = 0;
  for (const match of text.length > MAX_HIGHLIGHTED_LENGTH ? [] : text.matchAll(TOKEN)) {
    let kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    if (kind === "word") {
      const called = text[match.index + match[0].length] === "(";
      kind = KEYWORDS.has(match[0].toLowerCase()) ? "keyword" : called ? "function" : "";
    }
    if (kind) {
      pieces.append(text.slice(end, match.index), element("span", kind, match[0]));
      end = match.index + match[0].length;
    }
  }
  pieces.append(text.slice(end), "\n");
  return pieces;
}

class Editor {
  constructor(parent) {
    this.box = element("div", "editor");
    this.numbers = element("pre", "numbers");
    this.copy = element("pre", "copy");
    this.marks = element("pre", "marks");
    this.area = Object.assign(element("textarea", ""), { spellcheck: false, wrap: "off" });
    this.hints = Object.assign(element("ul", "hints"), { role: "listbox", hidden: true });
    for (const layer of [this.numbers, this.copy, this.marks]) layer.ariaHidden = "true";
    const sheet = element("div", "sheet");
    sheet.append(this.marks, this.copy, this.area);
    this.box.append(this.numbers, sheet);
    parent.append(this.box, this.hints);
    this.area.oninput = (event) => this.onInput(event);
    this.area.onkeydown = (event) => this.onKeyDown(event);
    this.area.onscroll = () => this.align();
    this.area.onclick = () => this.showHints([]);
    this.area.onblur = () => {
      this.showHints([]);
      this.sendDraft();
    };
  }

  update(component) {
    const { data } = (this.component = component);
    Object.assign(this.area, { ariaLabel: data.label, placeholder: data.placeholder });
    this.box.style.height ||= `${data.height}px`;
    // Only a new revision replaces the text: any other message from the server may be older than the typing.
    if (data.revision !== this.revision) {
      this.revision = data.revision;
      this.area.value = data.text;
      this.sentText = this.area.value;
      this.area.scrollTo(0, 0);
    }
    this.render();
    const error = JSON.stringify(data.error);
    if (error !== this.error && this.marks.firstElementChild) {
      this.area.scrollTop = this.marks.firstElementChild.offsetTop - this.area.clientHeight / 2;
    }
    this.error = error;
  }

  render() {
    const { error, text } = this.component.data;
    const lines = this.area.value.split("\n");
    this.copy.replaceChildren(highlight(this.area.value));
    this.numbers.textContent = lines.map((_, index) => index + 1).join("\n");
    this.marks.replaceChildren();
    if (error && text === this.area.value && error.line <= lines.length) {
      const letters = [...lines[error.line - 1]];
      const line = element("div", "error", letters.splice(0, (error.column ?? 1) - 1).join(""));
      line.append(element("u", "", error.column ? letters.join("").match(/^(\w+|.?)/u)[0] : ""), " ");
      this.marks.append("\n".repeat(error.line - 1), line);
    }
    this.align();
  }

  align() {
    const { scrollLeft, scrollTop } = this.area;
    this.copy.style.translate = this.marks.style.translate = `${-scrollLeft}px ${-scrollTop}px`;
    this.numbers.style.translate = `0 ${-scrollTop}px`;
  }

  onInput(event) {
    this.render();
    const typing = event.inputType === "insertText" && event.data?.length === 1;
    this.showHints(typing || (!this.hints.hidden && event.inputType.startsWith("delete")) ? this.completions() : []);
    clearTimeout(this.timer);
    const changesForm = String(this.area.value.match(FORM_PARTS)) !== String(this.sentText.match(FORM_PARTS));
    if (changesForm || this.component.data.live) {
      this.timer = setTimeout(() => this.sendDraft(), PAUSE_MILLISECONDS);
    }
  }

  sendDraft() {
    clearTimeout(this.timer);
    if (this.area.value !== this.sentText) {
      this.sentText = this.area.value;
      this.component.setStateValue("draft", { revision: this.revision, text: this.sentText });
    }
  }

  onKeyDown(event) {
    if (event.isComposing) return;
    const open = !this.hints.hidden;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      this.showHints([]);
      clearTimeout(this.timer);
      this.sentText = this.area.value;
      const { submitCount } = this.component.data;
      this.component.setTriggerValue("submit", { revision: this.revision, text: this.sentText, submitCount });
    } else if (open && event.key === "Tab") {
      this.complete(this.offered[this.chosen]);
    } else if (open && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
      const count = this.offered.length;
      this.showHints(this.offered, (this.chosen + (event.key === "ArrowUp" ? count - 1 : 1)) % count);
    } else if (open && event.key === "Escape") {
      this.showHints([]);
    } else if (event.key === "Enter") {
      this.insert(`\n${this.textBeforeCaret().match(/^[ \t]*(?=.*$(?![^]))/m)?.[0] ?? ""}`);
    } else {
      if (event.key.startsWith("Arrow")) this.showHints([]);
      return;
    }
    event.preventDefault();
  }

  textBeforeCaret() {
    return this.area.value.slice(0, this.area.selectionStart);
  }

  wordAtCaret() {
    return this.textBeforeCaret().slice(-200).match(/[\w.]*$/)[0];
  }

  // Return the matching tables, and the matching columns of the tables that the script names.
  completions() {
    const word = this.wordAtCaret().toLowerCase();
    const last = word.split(".").pop();
    const script = this.area.value.toLowerCase();
    const hints = new Map();
    for (const [table, columns] of word.length < 2 ? [] : Object.entries(this.component.data.tables)) {
      const short = table.split(".").pop();
      for (const [name, type] of script.includes(short) ? columns : []) {
        if (name.toLowerCase().startsWith(last) && name.length > last.length) {
          hints.set(name, { name, note: type, replaces: last.length });
        }
      }
      if (table !== word && (table.startsWith(word) || short.startsWith(word))) {
        hints.set(table, { name: table, note: "table", replaces: word.length });
      }
    }
    return [...hints.values()].slice(0, MAX_HINTS);
  }

  showHints(hints, chosen = 0) {
    Object.assign(this, { offered: hints, chosen });
    this.hints.hidden = !hints.length;
    if (!hints.length) return;
    const items = hints.map((hint, index) => {
      const item = Object.assign(element("li", "", hint.name), { role: "option" });
      item.ariaSelected = String(index === chosen);
      item.append(element("small", "", index === chosen ? `${hint.note} · Tab` : hint.note));
      item.onmousedown = (event) => {
        event.preventDefault();
        this.complete(hint);
      };
      return item;
    });
    this.hints.replaceChildren(...items);
    const probe = element("pre", "probe", this.textBeforeCaret());
    const caret = probe.appendChild(element("span", "", " "));
    this.copy.after(probe);
    const { left, bottom } = caret.getBoundingClientRect();
    probe.remove();
    this.hints.style.left = `${left - this.area.scrollLeft - 16}px`;
    this.hints.style.top = `${bottom - this.area.scrollTop + 4}px`;
  }

  complete(hint) {
    this.area.selectionStart -= hint.replaces;
    this.insert(hint.name);
    this.showHints([]);
  }

  insert(text) {
    // Only execCommand keeps the browser's undo history.
    document.execCommand("insertText", false, text);
  }
}

export default function (component) {
  (component.parentElement.editor ??= new Editor(component.parentElement)).update(component);
}
