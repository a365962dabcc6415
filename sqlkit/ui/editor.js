// A textarea that lies, transparent, on a coloured copy of its text. The browser does the editing.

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
const FORM = /\$\{[\w.:]+\}|^\s*(--\s*param|set)\b.*/gim;
const LONGEST_COLOURED = 50_000;
const MOST_HINTS = 8;
const PAUSE_MILLISECONDS = 700;

function element(tag, className, text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

function coloured(text) {
  const pieces = document.createDocumentFragment();
  let end = 0;
  for (const found of text.length > LONGEST_COLOURED ? [] : text.matchAll(TOKEN)) {
    let kind = Object.keys(found.groups).find((name) => found.groups[name] !== undefined);
    if (kind === "word") {
      const called = text[found.index + found[0].length] === "(";
      kind = KEYWORDS.has(found[0].toLowerCase()) ? "keyword" : called ? "function" : "";
    }
    if (kind) {
      pieces.append(text.slice(end, found.index), element("span", kind, found[0]));
      end = found.index + found[0].length;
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
    this.area.oninput = (event) => this.edited(event);
    this.area.onkeydown = (event) => this.pressed(event);
    this.area.onscroll = () => this.align();
    this.area.onclick = () => this.offer([]);
    this.area.onblur = () => {
      this.offer([]);
      this.report();
    };
  }

  update(component) {
    const { data } = (this.component = component);
    Object.assign(this.area, { ariaLabel: data.label, placeholder: data.placeholder });
    this.box.style.height ||= `${data.height}px`;
    // Only a new revision replaces the text: any other answer of the server may be older than the typing.
    if (data.revision !== this.revision) {
      this.revision = data.revision;
      this.area.value = data.text;
      this.reported = this.area.value;
      this.area.scrollTo(0, 0);
    }
    this.draw();
    const fault = JSON.stringify(data.fault);
    if (fault !== this.fault && this.marks.firstElementChild) {
      this.area.scrollTop = this.marks.firstElementChild.offsetTop - this.area.clientHeight / 2;
    }
    this.fault = fault;
  }

  draw() {
    const { fault, text } = this.component.data;
    const lines = this.area.value.split("\n");
    this.copy.replaceChildren(coloured(this.area.value));
    this.numbers.textContent = lines.map((_, index) => index + 1).join("\n");
    this.marks.replaceChildren();
    if (fault && text === this.area.value && fault.line <= lines.length) {
      const letters = [...lines[fault.line - 1]];
      const line = element("div", "fault", letters.splice(0, (fault.column ?? 1) - 1).join(""));
      line.append(element("u", "", fault.column ? letters.join("").match(/^(\w+|.?)/u)[0] : ""), " ");
      this.marks.append("\n".repeat(fault.line - 1), line);
    }
    this.align();
  }

  align() {
    const { scrollLeft, scrollTop } = this.area;
    this.copy.style.translate = this.marks.style.translate = `${-scrollLeft}px ${-scrollTop}px`;
    this.numbers.style.translate = `0 ${-scrollTop}px`;
  }

  edited(event) {
    this.draw();
    const typing = event.inputType === "insertText" && event.data?.length === 1;
    this.offer(typing || (!this.hints.hidden && event.inputType.startsWith("delete")) ? this.matches() : []);
    clearTimeout(this.timer);
    if (String(this.area.value.match(FORM)) !== String(this.reported.match(FORM))) {
      this.timer = setTimeout(() => this.report(), PAUSE_MILLISECONDS);
    }
  }

  report() {
    clearTimeout(this.timer);
    if (this.area.value !== this.reported) {
      this.reported = this.area.value;
      this.component.setStateValue("draft", { revision: this.revision, text: this.reported });
    }
  }

  pressed(event) {
    if (event.isComposing) return;
    const open = !this.hints.hidden;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      this.offer([]);
      clearTimeout(this.timer);
      this.reported = this.area.value;
      const { turn } = this.component.data;
      this.component.setTriggerValue("submit", { revision: this.revision, text: this.reported, turn });
    } else if (open && event.key === "Tab") {
      this.complete(this.offered[this.chosen]);
    } else if (open && (event.key === "ArrowDown" || event.key === "ArrowUp")) {
      const count = this.offered.length;
      this.offer(this.offered, (this.chosen + (event.key === "ArrowUp" ? count - 1 : 1)) % count);
    } else if (open && event.key === "Escape") {
      this.offer([]);
    } else if (event.key === "Enter") {
      this.insert(`\n${this.before().match(/^[ \t]*(?=.*$(?![^]))/m)?.[0] ?? ""}`);
    } else {
      if (event.key.startsWith("Arrow")) this.offer([]);
      return;
    }
    event.preventDefault();
  }

  before() {
    return this.area.value.slice(0, this.area.selectionStart);
  }

  stem() {
    return this.before().slice(-200).match(/[\w.]*$/)[0];
  }

  // Tables, and the columns of those that the script names.
  matches() {
    const stem = this.stem().toLowerCase();
    const last = stem.split(".").pop();
    const script = this.area.value.toLowerCase();
    const found = new Map();
    for (const [table, columns] of stem.length < 2 ? [] : Object.entries(this.component.data.tables)) {
      const short = table.split(".").pop();
      for (const [name, type] of script.includes(short) ? columns : []) {
        if (name.toLowerCase().startsWith(last) && name.length > last.length) {
          found.set(name, { name, note: type, replaces: last.length });
        }
      }
      if (table !== stem && (table.startsWith(stem) || short.startsWith(stem))) {
        found.set(table, { name: table, note: "table", replaces: stem.length });
      }
    }
    return [...found.values()].slice(0, MOST_HINTS);
  }

  offer(hints, chosen = 0) {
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
    const probe = element("pre", "probe", this.before());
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
    this.offer([]);
  }

  insert(text) {
    // Nothing else keeps the browser's undo history.
    document.execCommand("insertText", false, text);
  }
}

export default function (component) {
  (component.parentElement.editor ??= new Editor(component.parentElement)).update(component);
}
