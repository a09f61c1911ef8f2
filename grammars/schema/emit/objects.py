"""Writes a union of objects as one automaton over members.

As in subset construction, a rule stands for the set of `ObjectState`s that the alternatives have reached. They share a
member while they agree on it, so the matcher does not read a nested value once for each of them.
"""

from collections.abc import Iterable

from grammars.automata.rulebook import Rule, Symbol
from grammars.schema.emit.context import Context, Symbols
from grammars.schema.emit.object_states import Floating, ObjectState, ObjectStates
from grammars.schema.emit.strings import quoted
from grammars.schema.tree import Object, Term

_JOINT_STATES_A_PROPERTY = 4
_STRIDE = 16

Group = tuple[ObjectState, ...]
Members = dict[tuple[Symbol, Rule], dict[ObjectState, None]]  # a key and a value, and where they lead


class ObjectWriter:
    def __init__(self, context: Context, object_states: ObjectStates, hint: str) -> None:
        self._context = context
        self._object_states = object_states
        self._hint = hint
        self._joint_room = 0
        self._tails: dict[frozenset[ObjectState], Rule] = {}
        self._optional_members: dict[Floating, Rule] = {}
        self._chains: dict[frozenset[ObjectState], _Chain] = {}

    def fill(self, rule: Rule, shapes: list[Object]) -> None:
        self._joint_room = 64 + _JOINT_STATES_A_PROPERTY * sum(len(shape.properties) for shape in shapes)
        for shape in shapes:
            rule.residual |= shape.residual
        group = tuple(dict.fromkeys(state for shape in shapes for state in self._object_states.starts(shape, rule)))
        opening = ("{", *self._context.layout.pad)
        if any(state.can_end for state in group):
            rule.options.append((*opening, "}"))
        rule.options += self._next(opening, group)

    def _tail(self, states: Iterable[ObjectState]) -> Rule:
        """What follows a member, to the closing brace."""
        group = tuple(states)
        key = frozenset(group)
        if key not in self._tails:
            rule = self._tails[key] = self._context.book.add(f"{self._hint}-rest", inline=True)
            self._context.unfilled.append(lambda: self._fill_tail(rule, group))
        return self._tails[key]

    def _fill_tail(self, rule: Rule, group: Group) -> None:
        self._joint_room -= len(group) > 1
        if len(group) > 1 and self._joint_room < 0:  # the sets of states can be exponentially many
            rule.options = [(self._tail([state]),) for state in group]
            return
        layout = self._context.layout
        if any(state.can_end for state in group):
            rule.options.append((*layout.pad, "}"))
        rule.options += self._next(layout.comma, group)

    def _next(self, lead: Symbols, group: Group) -> list[Symbols]:
        """`lead`, then one more member and all that follows it."""
        members: Members = {}
        shared = self._optional_member(group)
        for state in group:
            for name, value, after in () if shared else self._object_states.floating_named(state):
                self._add(members, quoted(name)[1:], value, name, after)
            for region, named, after in self._object_states.floating_others(state):
                key = self._context.strings.key_tail(region.keys, named, f"{self._hint}-key")
                self._add(members, key, region.value, f"{self._hint}-value", after)
        ordered = self._ordered(group)
        options = ([(ordered.rule,)] if ordered else []) + self._options(members)
        options += [(shared, self._tail(group))] if shared else []
        if len(options) > 1:
            options = [(self._context.book.add(f"{self._hint}-member", *options),)]
        return [(*lead, '"', *option) for option in options]

    def _optional_member(self, group: Group) -> Rule | None:
        """One rule for all floating keys, if none of them changes the state. Then each state need not list them."""
        state = group[0]
        changes = len(group) > 1 or state.owed or state.witnesses or state.low or state.high is not None
        if changes or self._context.key_orders is None or not (state.floating and state.floating.properties):
            return None
        if state.floating not in self._optional_members:
            colon, value = self._context.layout.colon, self._context.value
            named = list(self._object_states.floating_named(state))
            self._context.algebra.budget.spend(3 * len(named))
            options = [(quoted(name)[1:], *colon, value(term, name)) for name, term, _ in named]
            self._optional_members[state.floating] = self._context.book.add(f"{self._hint}-optional", *options)
        return self._optional_members[state.floating]

    def _ordered(self, group: Group) -> "_Chain | None":
        """The options for the next ordered key, or for a later one if it is optional: each with its value and tail."""
        links = []
        group = tuple(state for state in group if state.slot)
        while group and (key := frozenset(group)) not in self._chains:
            # The state that is furthest from its end goes first, so that the others can fall in step with it.
            name = max((state.slot for state in group if state.slot), key=lambda slot: slot.length).name
            members: Members = {}
            remaining: dict[ObjectState, None] = {}
            for state in group:
                if state.slot and state.slot.name == name:
                    for value, after in self._object_states.taking(state):
                        self._add(members, quoted(name)[1:], value, name, after)
                    if not state.slot.required and state.slot.following:
                        remaining[self._object_states.skipping(state)] = None
                else:
                    remaining[state] = None
            self._context.algebra.budget.spend(len(group))
            links.append((key, name, self._options(members)))
            group = tuple(remaining)
        chain = self._chains[frozenset(group)] if group else None
        for key, name, options in reversed(links):
            rule = self._context.book.add(f"{self._hint}-from-{name}", inline=True)
            chain = self._chains[key] = _Chain(rule, options, chain)
        return chain

    def _add(self, members: Members, key: Symbol, value: Term, hint: str, after: ObjectState) -> None:
        self._context.algebra.budget.spend(3)
        members.setdefault((key, self._context.value(value, hint)), {})[after] = None

    def _options(self, members: Members) -> list[Symbols]:
        colon = self._context.layout.colon
        return [(key, *colon, value, self._tail(after)) for (key, value), after in members.items()]


class _Chain:
    """One key's options, and a link to the next key's.

    llama.cpp follows at most 256 links without reading a character. So, as in a skip list, every 16th rule holds
    the options of many keys and links past them.
    """

    def __init__(self, rule: Rule, options: list[Symbols], following: "_Chain | None") -> None:
        self.rule = rule
        self.options = options
        self.following = following
        self.height: int = following.height + 1 if following else 1
        link: _Chain | None = self
        for _ in range(1 if self.height % _STRIDE else self.height & -self.height):
            if link:
                rule.options += link.options
                link = link.following
        if link:
            rule.options.append((link.rule,))
