"""Follow a shell script's commands, and collect its calls of Hive.

Every program is taken to succeed. A script that compares an argument with words, as in `case $1`, is
followed once for each word.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from tree_sitter import Node

from sqlkit.authoring.importing.macros import replace_macros
from sqlkit.authoring.importing.shell import programs
from sqlkit.authoring.importing.shell.conditions import FALSE, TRUE, UNDECIDED, Tests, Truth
from sqlkit.authoring.importing.shell.state import Call, State
from sqlkit.authoring.importing.shell.words import WordExpander, line_of, parse_shell, source_of
from sqlkit.authoring.importing.sources import Sources
from sqlkit.authoring.importing.symbols import Origin, Symbols, Unknown
from sqlkit.errors import InputError

MAX_COMMANDS = 100_000
_MAX_DEPTH = 20
_BLOCKS = ("program", "compound_statement", "do_group", "else_clause", "variable_assignments")
_DATA_PROGRAMS = re.compile(
    r"hadoop|hdfs|sqoop|mysql|psql|python[\d.]*|java|spark\d?-submit|impala-shell|presto|trino|ssh|.*\.py"
)


@dataclass(frozen=True)
class Branch:
    """What a script does for one value of its argument. `label` is empty if it is given none of them."""

    label: str
    calls: list[Call]
    programs: list[str]


class _StopError(Exception):
    """`exit`, `return`, `break` or `continue`."""

    def __init__(self, command: str, status: str) -> None:
        self.command, self.is_failure = command, status not in ("", "0")


def read_branches(
    file: str, sources: Sources, symbols: Symbols, variables: Mapping[str, str]
) -> list[Branch]:
    root = parse_shell(replace_macros(sources.text(file), file, symbols), file)
    pending, branches, commands = [dict[str, str]()], [], 0
    for chosen in pending:
        shell = Shell(file, symbols, {**variables, **chosen}, sources, commands)
        shell.attempt(lambda: shell.run(root))  # noqa: B023
        commands = shell.commands
        branches.append(Branch("_".join(chosen.values()), shell.state.calls, shell.state.programs))
        # One argument at a time: the next is met again in each of this one's branches.
        position = next((position for position, _ in shell.tests.choices), None)
        pending += [{**chosen, key: word} for key, word in shell.tests.choices if key == position]
    return branches


class Shell(WordExpander):
    """Follows a script once. `read_branches` creates it."""

    def __init__(
        self, file: str, symbols: Symbols, given: Mapping[str, str], sources: Sources, commands: int
    ) -> None:
        super().__init__(file, symbols, given)
        self.tests, self.commands, self._sources = Tests(self), commands, sources
        self._stdin: str | None = None
        self._stdout: list[str] = []
        self._depth = 0
        self._pending: tuple[Node, list[Node]] | None = None
        """A command that has not run yet, and the redirects that belong to it."""
        self._locals: dict[str, str | None] = {}
        """The outer value of each variable that the running function has declared as local."""

    def attempt(self, action: Callable[[], object]) -> _StopError | None:
        try:
            action()
        except _StopError as stop:
            return stop
        return None

    def output_of(self, commands: list[Node]) -> str:
        if len(commands) == 1 and commands[0].type == "file_redirect":
            return self._read_file(self.text(commands[0].named_children[-1]), commands[0])
        variables = self.state.variables.copy()
        output = self._capture(lambda: self.attempt(lambda: self._run_all(commands)), self._stdin)
        self.state.variables = variables
        return output

    def run(self, node: Node) -> Truth:
        self.commands += 1
        if self.commands > MAX_COMMANDS:
            raise self._error(f"following it takes more than {MAX_COMMANDS:,} commands.", node)
        parts, field = node.named_children, node.child_by_field_name
        match node.type:
            case "command" | "redirected_statement":
                return self._run_redirected(node)
            case "variable_assignment":
                self._assign(node)
            case "declaration_command":
                for part in parts:
                    if source_of(node).startswith("local"):
                        name = source_of(part.child_by_field_name("name") or part)
                        self._locals.setdefault(name, self.state.variables.get(name))
                    self.run(part)
            case "function_definition" if body := field("body"):
                self.state.functions[source_of(field("name"))] = body, self.file
            case "pipeline":
                return self._run_pipeline(parts, self._stdin)
            case "list":
                return self._run_list(node)
            case "negated_command":
                return self.run(parts[0]).negated()
            case "test_command":
                return self.tests.evaluate(node)
            case "if_statement":
                self._run_if(node, [part for part in parts if part.type in ("elif_clause", "else_clause")])
            case "case_statement":
                self._run_case(
                    self.text(field("value")), [part for part in parts if part.type == "case_item"]
                )
            case "for_statement" | "while_statement" | "c_style_for_statement":
                self._run_loop(node)
            case "subshell":
                self._stdout.append(self.output_of(parts))
            case "compound_statement" if source_of(node).startswith("(("):
                self._forget(re.findall(r"(\w+) *(?:\+\+|--|[-+*/]?=(?!=))", source_of(node)), node)
                return UNDECIDED
            case kind if kind in _BLOCKS:
                return self._run_all(parts)
        return TRUE

    def _run_all(self, nodes: Iterable[Node]) -> Truth:
        truth = TRUE
        for node in nodes:
            truth = truth if node.type == "comment" else self.run(node)
        return truth

    def _assign(self, node: Node) -> None:
        name, value = source_of(node.child_by_field_name("name")), node.child_by_field_name("value")
        state, appends = self.state, any(child.type == "+=" for child in node.children)
        is_map = bool(node.parent and re.match(r"\w+ +-\w*A", source_of(node.parent)))
        if value and value.type == "array":
            items = [
                word for item in value.named_children if item.type != "comment" for word in self.words(item)
            ]
            state.arrays[name] = state.arrays.get(name, []) * appends + items
        elif is_map:
            items = self.text(value).strip("()").split()
        else:
            state.arrays.pop(name.partition("[")[0], None)
            name, items = re.sub("['\"]", "", name), []
            text = state.variables.get(name, "") * appends + self.text(value)
            # sql="$sql ..." starts from nothing, not from a value that the script is given.
            if name not in state.variables and len(text.split()) > 2:
                text = text.replace(self.symbols.variable(name), "", 1)
            state.variables[name] = self.given.get(name, self.symbols.assigned(name, text))
        for key, _, text in (item[1:].partition("]=") for item in items if is_map):
            state.variables[f"{name}[{key}]"] = self.symbols.assigned(key, text)

    def _forget(self, names: Iterable[str], node: Node) -> None:
        for name in names:
            unknown = self.unknown(
                f"${name}, which only a run would give. Set it with --var {name}=VALUE", node
            )
            self.state.variables[name] = self.given.get(name, unknown)

    def _run_list(self, node: Node) -> Truth:
        left, right = node.named_children[0], node.named_children[-1]
        if _is_and(node):
            truth = self._condition(left)
            self._branch(truth, node, lambda: self.run(right), lambda: None)
            return truth.both(self.tests.evaluate(right)) if right.type == "test_command" else truth
        if left.type == "list" and _is_and(left) and left.named_children[-1].type != "test_command":
            test, then = left.named_children[0], left.named_children[-1]
            self._branch(self._condition(test), node, lambda: self.run(then), lambda: self.run(right))
            return TRUE
        truth = self._condition(left)
        self._branch(truth, node, lambda: None, lambda: self.run(right))
        return truth.either(self.tests.evaluate(right)) if right.type == "test_command" else TRUE

    def _condition(self, node: Node) -> Truth:
        """Run the left side of && or ||. There a program is taken to succeed, unless it is a test."""
        truth = self.run(node)
        return truth if re.search(r"^\W*(\[|\(\(|test\b|grep\b)|\s-test\s", source_of(node)) else TRUE

    def _run_if(self, node: Node, later: list[Node]) -> None:
        if node.type == "else_clause":
            self.run(node)
            return
        then = next(child for child in node.children if child.type == "then")
        own = [part for part in node.named_children if part not in later]
        self._branch(
            self._run_all(part for part in own if part.start_byte < then.start_byte),
            node,
            lambda: self._run_all(part for part in own if part.start_byte > then.start_byte),
            lambda: self._run_if(later[0], later[1:]) if later else None,
        )

    def _run_case(self, subject: str, items: list[Node]) -> None:
        for number, item in enumerate(items):
            patterns, truth = item.children_by_field_name("value"), FALSE
            for pattern in map(self.text, patterns):
                matches = (
                    TRUE if pattern == "*" else self.tests.compare(self.symbols.plain(subject), "=", pattern)
                )
                truth = truth.either(matches)
            if truth != FALSE:
                body, rest = (
                    [part for part in item.named_children if part not in patterns],
                    items[number + 1 :],
                )
                self._branch(truth, item, lambda: self._run_all(body), lambda: self._run_case(subject, rest))  # noqa: B023
                return

    def _branch(
        self, truth: Truth, node: Node, then: Callable[[], object], otherwise: Callable[[], object]
    ) -> None:
        """Follow one branch if `truth` is known. Otherwise follow both, and merge what they did."""
        if truth.value is not None and not truth.if_given:
            (then if truth.value else otherwise)()
            return
        before, outcomes, printed = self.state, [], len(self._stdout)
        for action in (otherwise, then) if truth.value is False else (then, otherwise):
            self.state = before.copy()
            stop = self.attempt(action)
            outcomes.append((self.state, stop, "".join(self._stdout[printed:])))
            del self._stdout[printed:]
        # A branch that stops before it calls Hive is a guard.
        outcomes.sort(key=lambda outcome: bool(outcome[1]) and outcome[0].calls == before.calls)
        (state, stop, output), (other, other_stop, other_output) = outcomes
        self.state, obstacle = (
            state,
            Unknown("a condition that only a run would decide", self.file, line_of(node)),
        )
        if other_stop and other.calls == before.calls:
            if truth.by_date and not other_stop.is_failure:
                state.obstacle = obstacle
        elif truth.if_given:
            for name, default in other.variables.items():
                if (given := state.variables.get(name, self.symbols.variable(name))) != default:
                    state.variables[name] = self.symbols.assigned(
                        name, self.symbols.with_default(given, default)
                    )
            output = self.symbols.with_default(output, other_output)
        else:
            self._merge(before, other, obstacle)
            output = output if output == other_output else self.symbols.add(obstacle)
        self._stdout.append(output)
        if stop:
            raise stop

    def _merge(self, before: State, other: State, obstacle: Unknown) -> None:
        """Merge the other outcome of an undecided condition. What differs between the two is unknown."""
        state, symbols = self.state, self.symbols
        for name in state.variables.keys() | other.variables.keys():
            values = {side.variables[name] for side in (state, other) if name in side.variables}
            given = [v for v in values if (date := symbols.date(v)) and date.anchor.kind == "variable"]
            if len(values) == 2 and len(given) == 1 and self.in_loop:
                state.variables[name] = symbols.with_default(given[0], (values - {given[0]}).pop())
            elif len(values) == 2:
                reason = f"${name}, which is set under a condition. Set it with --var {name}=VALUE"
                state.variables[name] = symbols.add(replace(obstacle, reason=reason))
            else:
                state.variables[name] = values.pop()
        for files, other_files in ((state.files, other.files), (other.files, state.files)):
            state.files |= {
                name: symbols.add(obstacle) for name in files if files[name] != other_files.get(name)
            }
        state.arrays = {
            name: items for name, items in state.arrays.items() if other.arrays.get(name) == items
        }
        state.functions |= other.functions
        state.programs += other.programs[len(before.programs) :]
        ours, theirs = (side.calls[len(before.calls) :] for side in (state, other))
        if [(call.sql, call.variables) for call in ours] != [(call.sql, call.variables) for call in theirs]:
            state.calls = [*before.calls, *(replace(call, obstacle=obstacle) for call in (*ours, *theirs))]

    def _run_loop(self, node: Node) -> None:
        body, name = node.child_by_field_name("body"), source_of(node.child_by_field_name("variable"))
        assert body
        items = [word for value in node.children_by_field_name("value") for word in self.words(value)]
        if node.type == "for_statement" and not node.child_by_field_name("value"):
            items = self.state.arguments or []
        is_list = all(self.symbols.constant(item) is not None and "*" not in item for item in items)
        if node.type == "for_statement" and is_list:
            for item in items:
                self.state.variables[name] = item
                if (stop := self.attempt(lambda: self.run(body))) and stop.command != "continue":
                    if stop.command == "break":
                        break
                    raise stop
            return
        self._forget(filter(None, [name]), node)
        before, was_in_loop = self.state.copy(), self.in_loop
        self.in_loop = True
        self.attempt(lambda: self.run(body))
        self._merge(
            before, before, Unknown("a loop whose rounds only a run would give", self.file, line_of(node))
        )
        self.in_loop, self.state.shifts = was_in_loop, before.shifts

    def _run_pipeline(self, commands: list[Node], stdin: str | None) -> Truth:
        commands = [command for command in commands if command.type != "comment"]
        for command in commands[:-1]:
            stdin = self._capture(lambda: self.run(command), stdin)  # noqa: B023
        truths: list[Truth] = []
        self._stdout.append(self._capture(lambda: truths.append(self.run(commands[-1])), stdin))
        return truths[0]

    def _capture(self, action: Callable[[], object], stdin: str | None) -> str:
        outer = self._stdin, self._stdout
        self._stdin, self._stdout = stdin, (output := list[str]())
        try:
            action()
        finally:
            self._stdin, self._stdout = outer
        return "".join(output)

    def _run_redirected(self, node: Node, outer: Iterable[Node] = ()) -> Truth:
        body, redirects = node.child_by_field_name("body"), [*node.children_by_field_name("redirect"), *outer]
        # tree-sitter puts the rest of a here-document's first line inside its redirect.
        rest = [part for r in redirects if r.type == "heredoc_redirect" for part in r.named_children]
        if body and body.type in ("list", "pipeline"):
            # It also applies the last command's redirect to a whole list.
            self._pending = body.named_children[-1], redirects
            return self.run(body)
        if self._pending and self._pending[0] == node:
            pending, self._pending = self._pending[1], None
            return self._run_redirected(node, pending)
        stdin, target, appends, extra, truths = self._stdin, None, False, list[Node](), [TRUE]
        for redirect in (*redirects, *(part for part in rest if part.type == "file_redirect")):
            sign = next(child.type for child in redirect.children if not child.is_named)
            place, *more = redirect.children_by_field_name("destination") or redirect.named_children[-1:]
            extra += [*more, *redirect.children_by_field_name("argument")]
            if redirect.type == "heredoc_redirect":
                stdin = self.here_document(redirect)
            elif sign in ("<", "<<<"):
                stdin = self._read_file(self.text(place), node) if sign == "<" else self.text(place)
            elif sign in (">", ">>", "&>") and source_of(redirect.child_by_field_name("descriptor")) in (
                "",
                "1",
            ):
                target, appends = self.symbols.plain(self.text(place)), sign == ">>"
        command = node if node.type == "command" else body

        def run() -> None:
            if command and command.type == "command":
                inner = command.children_by_field_name("redirect") if command != node else []
                truths.append(self._run_redirected(command) if inner else self._run_command(command, extra))
            elif command:
                truths.append(self.run(command))

        output = self._capture(run, stdin)
        if target is not None:
            self.state.files[target] = (self.state.files.get(target, "") if appends else "") + output
        elif pipeline := next((part for part in rest if part.type == "pipeline"), None):
            return self._run_pipeline(pipeline.named_children, output)
        else:
            self._stdout.append(output)
        for redirect in redirects:
            if (right := redirect.child_by_field_name("right")) and _is_and(redirect):
                self.run(right)
        return truths[-1]

    def _run_command(self, node: Node, extra: list[Node]) -> Truth:
        name = node.child_by_field_name("name")
        nodes = [*(name.named_children if name else ()), *node.children_by_field_name("argument"), *extra]
        if not (words := programs.without_wrappers([word for part in nodes for word in self.words(part)])):
            return TRUE
        (first, *arguments), state, symbols = words, self.state, self.symbols
        program = posixpath.basename(first)

        def read_file(path: str) -> str:
            return self._read_file(path, node)

        if first in state.functions:
            return self._call_function(first, arguments, node)
        if client := programs.client_name(first, symbols):
            if call := programs.read_call(client, arguments, self._stdin, line_of(node), read_file, symbols):
                state.calls.append(replace(call, obstacle=state.obstacle))
            self._stdout.append(self.unknown("the rows of a query", node))
            return TRUE
        if (truth := self._run_builtin(program, arguments, node)) is not None:
            return truth
        if program == "sed":
            output = self._run_sed(arguments, node)
        elif program == "envsubst" and self._stdin and not arguments:
            output = re.sub(
                r"\$([A-Za-z_]\w*)|\$\{(\w+)\}", lambda m: self.variable(m[1] or m[2], node), self._stdin
            )
        else:
            output = programs.output_of(program, arguments, self._stdin, read_file, symbols)
        if _DATA_PROGRAMS.fullmatch(program) and not {"-test", "-ls"} & set(arguments):
            state.programs.append(program)
        shown = symbols.constant(program) or "a program"
        self._stdout.append(self.unknown(f"the output of `{shown[:40]}`", node) if output is None else output)
        return UNDECIDED if output is None else TRUE

    def _run_builtin(self, program: str, arguments: list[str], node: Node) -> Truth | None:
        state = self.state
        match program, arguments:
            case "exit" | "return" | "break" | "continue", _:
                raise _StopError(program, "".join(arguments))
            case "test", _:
                return self.tests.of_words(arguments)
            case "true" | "false" | ":" | "cd" | "set" | "export" | "mkdir" | "rm" | "sleep", _:
                return Truth(program != "false")
            case "pwd", _:
                self._stdout.append(f"/{posixpath.dirname(self.script)}")
            case "shift", [] | ["1" | "2" | "3"]:
                count = int("".join(arguments) or 1)
                state.shifts += count * (state.arguments is None)
                state.arguments = state.arguments and state.arguments[count:]
            case "read" | "let", _:
                self._forget((name for word in arguments for name in re.findall(r"^\w+", word)), node)
            case "cp" | "mv", [*_, source, target]:
                state.files[self.symbols.plain(target)] = self._read_file(source, node)
            case "source" | ".", [path, *rest]:
                if file := self._sources.find(self.symbols.plain(path), self.file):
                    text = replace_macros(self._sources.text(file), file, self.symbols)
                    self._enter(parse_shell(text, file), file, rest or state.arguments, node)
            case ("eval", [*words]) | ("su" | "bash" | "sh", [*_, "-c", _] as words):
                text = self.symbols.plain(" ".join(words) if program == "eval" else words[-1])
                self._enter(parse_shell(text, self.file, line_of(node)), self.file, state.arguments, node)
            case _:
                return None
        return TRUE

    def _call_function(self, name: str, arguments: list[str], node: Node) -> Truth:
        outer, self._locals = self._locals, {}
        try:
            return self._enter(*self.state.functions[name], arguments, node)
        finally:
            for local, value in self._locals.items():
                self.state.variables.pop(local, None)
                self.state.variables |= {} if value is None else {local: value}
            self._locals = outer

    def _enter(self, body: Node, file: str, arguments: list[str] | None, node: Node) -> Truth:
        """Run a function or a sourced file."""
        if self._depth >= _MAX_DEPTH:
            raise self._error(f"functions and sourced files may nest {_MAX_DEPTH} deep.", node)
        outer = self.file, self.state.arguments
        self.file, self.state.arguments, self._depth = file, arguments, self._depth + 1
        try:
            return self.run(body)
        except _StopError as stop:
            if stop.command != "return":
                raise
            return Truth(not stop.is_failure)
        finally:
            (self.file, self.state.arguments), self._depth = outer, self._depth - 1

    def _run_sed(self, arguments: list[str], node: Node) -> str | None:
        script, options, files = programs.split_sed_arguments(arguments)
        if not any(option.startswith("-i") for option in options):
            text = "".join(self._read_file(file, node) for file in files) or self._stdin or ""
            return programs.sed(script, options, text, self.symbols)
        for file in files:
            edited = programs.sed(script, options, self._read_file(file, node), self.symbols)
            self.state.files[self.symbols.plain(file)] = edited or self.unknown("the output of `sed`", node)
        return ""

    def _read_file(self, path: str, node: Node) -> str:
        """Return a file that the script has written, or else one of the project."""
        if (path := self.symbols.plain(path)) in self.state.files:
            return self.state.files[path]
        if not (file := self._sources.find(path, self.file)):
            name = self.symbols.substitute(posixpath.basename(path), lambda _: "*")
            return self.unknown(f"the file {name}, which the folder does not have exactly once", node)
        self._sources.used_by.setdefault(file, self.script)
        try:
            text = replace_macros(self._sources.text(file), file, self.symbols)
        except InputError as error:
            return self.unknown(str(error).rstrip("."), node)
        return self.symbols.add(Origin(file, 1)) + text

    def _error(self, message: str, node: Node) -> InputError:
        return InputError(message, file=self.file, line=line_of(node))


def _is_and(node: Node) -> bool:
    return any(child.type == "&&" for child in node.children)
