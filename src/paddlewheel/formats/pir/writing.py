"""From an inference program to PIR's JSON. What has no PIR form raises `Unimplemented`.

A program's variables can be written many times and PIR's values once, so a scope maps each name to its latest value.
"""

from __future__ import annotations

import collections
import contextlib
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import Unimplemented
from paddlewheel.formats import variables
from paddlewheel.formats.pir import encoding
from paddlewheel.formats.pir.encoding import Json
from paddlewheel.ir import Block, Builder, Operation, Program, Variable, binding
from paddlewheel.ir.block import MARKERS
from paddlewheel.schema import Draft, Op, Spec, registry, spare_attributes
from paddlewheel.schema.op import REQUIRED
from paddlewheel.schema.pir import PLACE, Field, Signature
from paddlewheel.schema.spelling import VarRef, is_tensor


class Value(NamedTuple):
    number: int
    spec: Any


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[Json] = []
        self.scope: collections.ChainMap[str, Value] = collections.ChainMap()
        self._results, self._arguments, self._blocks = itertools.count(1), itertools.count(-1, -1), itertools.count(1)

    def emit(
        self, name: str, operands: Sequence[Value | None], specs: Sequence[Any], attrs: Json = None, **more: Any
    ) -> list[Value]:
        """`attrs` has a pair of type and value for each name."""
        results = [Value(next(self._results), spec) for spec in specs]
        flags = {"stop_gradient": ("bs", [False] * len(specs))} if specs else {}
        if name == "1.fetch":
            flags["persistable"] = ("bs", [True])
        self.nodes.append({
            "#": name,
            "I": [{"%": 0 if each is None else each.number} for each in operands],
            "O": [{"%": each.number, "TT": encoding.write_type(each.spec)} for each in results],
            **{key: [{"N": n, "AT": encoding.write_attribute(*pair)} for n, pair in group.items()]
               for key, group in (("A", attrs or {}), ("OA", flags))},
            **more,
        })  # fmt: skip
        return results

    def full(self, value: Any, spec: Spec, on_host: bool = False) -> Value:
        if isinstance(value, int) and float(value) != value and value != 2**63 - 1:
            raise Unimplemented(f"PIR's `full` cannot hold {value} exactly")
        attrs = {"shape": ("intarray", spec.shape), "value": ("d", value), "dtype": ("t", spec.dtype),
                 "place": ("p", on_host)}  # fmt: skip
        return self.emit("1.full", [], [spec], attrs)[0]

    def combine(self, parts: list[Value]) -> Value:
        return self.emit("0.combine", parts, [[each.spec for each in parts]])[0]

    def _local(self, value: Value) -> Value:
        """A copy that no enclosing block has too, being copied once for each level.

        Paddle 3 merges a list in a body with an equal one outside, and then frees its items at the end of the body.
        """
        for _ in self.scope.maps[1:]:
            value = self.emit("1.assign", [value], [value.spec])[0]
        return value

    def placeholder(self, spec: Spec) -> Value:
        """For a variable that only a branch or a loop body fills."""
        if spec.kind is Kind.LOD_TENSOR_ARRAY:
            return self.emit("1.create_array", [], [spec], {"dtype": ("t", spec.dtype)})[0]
        return self.full(0, spec.shaped([max(size, 1) for size in spec.shape]))

    def value(self, block: Block, name: str) -> Value:
        if name not in self.scope:
            if block.var_recursive(name).type is not Kind.LOD_TENSOR_ARRAY:
                raise Unimplemented(f"the variable {name!r} is read before it has a value")
            self.scope[name] = self.placeholder(block.var_recursive(name).spec)
        return self.scope[name]

    def write_program(self, program: Program) -> Json:
        top = program.global_block()
        for variable in variables.stored_variables(program):
            self.scope[variable.name] = value = Value(next(self._results), variable.spec)
            learns = int(variable.is_parameter and not variable.stop_gradient)
            self.nodes.append({
                "#": "p", "A": [0, 1, 1, variable.name], "OA": [1, 1 - learns, learns], "DA": [], "QA": [],
                "O": {"%": value.number, "TT": encoding.write_type(value.spec)},
            })  # fmt: skip
        for name in program.marked_names("feed"):
            spec = top.var(name).spec
            if spec.lod_level:
                raise Unimplemented(f"the input {name!r} has a LoD, which PIR's inputs cannot have")
            attrs = {"name": ("s", name), "shape": ("intarray", spec.shape), "dtype": ("t", spec.dtype),
                     "place": ("p", False)}  # fmt: skip
            self.scope[name] = self.emit("1.data", [], [spec], attrs)[0]
        self.write_block(top)
        for column, name in enumerate(program.marked_names("fetch")):
            value = self.value(top, name)
            self.emit("1.fetch", [value], [value.spec], {"name": ("s", f"fetch_name_{column}"), "col": ("i", column)})
        return {"regions": [{"#": "region_0", "blocks": [{"#": "block_0", "args": [], "ops": self.nodes}]}]}

    def write_block(self, block: Block) -> None:
        for operation in block.operations:
            if operation.type == "while":
                self._while(operation)
            elif operation.sub_block is not None and operation.attributes.get("is_scalar_condition"):
                self._branch(operation)
            elif operation.type == "select_input":
                self._select(operation)
            elif operation.type not in MARKERS:
                self._by_signature(operation)
            if stored := [name for name in operation.writes() if block.var_recursive(name).persistable]:
                op = registry.lookup(operation.type)[0] if operation.type not in MARKERS else None
                if op is not None and not op.writes and operation.sub_block is None and operation.type != "rnn":
                    raise Unimplemented(f"{operation.describe()} changes the stored variable {stored[0]!r}")

    @contextlib.contextmanager
    def _region(self, regions: list[Json], arguments: Sequence[Value] = ()) -> Iterator[None]:
        outer, number = (self.nodes, self.scope), next(self._blocks)
        self.nodes, self.scope = [], self.scope.new_child()
        yield
        args = [{"#": each.number, "TT": encoding.write_type(each.spec)} for each in arguments]
        regions.append({"#": f"region_{number}", "blocks": [{"#": f"block_{number}", "args": args, "ops": self.nodes}]})
        self.nodes, self.scope = outer

    def _written(self, operation: Operation) -> tuple[list[str], list[Spec]]:
        """The outer variables that a body writes. The arrays that it only reads must exist before it."""
        operation.block.complete_captures(operation)
        for variable in map(operation.block.var_recursive, operation.reads()):
            if variable.type is Kind.LOD_TENSOR_ARRAY:
                self.value(operation.block, variable.name)
        names = operation.output("Out")
        return names, [operation.block.var_recursive(name).spec for name in names]

    def _yield(self, values: list[Value]) -> None:
        """Each result gets a tensor of its own, since Paddle's executor would otherwise share memory between them."""
        copies = [
            self.emit("1.assign", [each], [each.spec])[0] if each.spec.kind is Kind.LOD_TENSOR else each
            for each in values
        ]
        self.emit("2.yield", copies, [])

    def _branch(self, operation: Operation) -> None:
        (names, specs), body = self._written(operation), operation.attributes["sub_block"]
        condition = self.value(operation.block, operation.input("Cond")[0])
        regions: list[Json] = []
        with self._region(regions):
            self.write_block(body)
            self._yield([self.value(body, name) for name in names])
        with self._region(regions):
            self._yield(
                [self.scope.get(name) or self.placeholder(spec) for name, spec in zip(names, specs, strict=True)]
            )
        self.scope.update(zip(names, self.emit("1.if", [condition], specs, regions=regions), strict=True))

    def _select(self, operation: Operation) -> None:
        block, (name,) = operation.block, operation.output("Out")
        choices = [self.value(block, each) for each in operation.input("X")]
        if len(choices) != 2 or choices[0].spec.dtype is not choices[1].spec.dtype:
            raise Unimplemented(f"{operation.describe()} does not choose between two values of one type")
        mask = self.value(block, operation.input("Mask")[0])
        condition = self.emit("1.cast", [mask], [mask.spec.typed(dtypes.bool_)], {"dtype": ("t", dtypes.bool_)})
        regions: list[Json] = []
        for choice in reversed(choices):
            with self._region(regions):
                self._yield([choice])
        self.scope[name] = self.emit("1.if", condition, [block.var_recursive(name).spec], regions=regions)[0]

    def _while(self, operation: Operation) -> None:
        (names, specs), body = self._written(operation), operation.attributes["sub_block"]
        steering = operation.input("Condition")[0]
        initial = [self.scope.get(name) or self.placeholder(spec) for name, spec in zip(names, specs, strict=True)]
        condition, arguments = self.value(operation.block, steering), [Value(next(self._arguments), s) for s in specs]
        regions: list[Json] = []
        with self._region(regions, arguments):
            self.scope.update(zip(names, arguments, strict=True))
            self.write_block(body)
            self._yield([self.value(body, name) for name in (steering, *names)])
        self.scope.update(zip(names, self.emit("1.while", [condition, *initial], specs, regions=regions), strict=True))

    def _by_signature(self, operation: Operation) -> None:
        block = operation.block
        call, inputs, values = binding.resolved(operation)
        spellings = (call.spelling, *call.op.spellings)
        forms = [pir for each in spellings if each.fits(values) for pir in call.op.pir if pir.spelling is each]
        if not forms:
            raise Unimplemented(f"{operation.describe()} has no PIR form")
        spelling = forms[0].spelling
        slots, attrs = _spelled(call.op, forms[0], inputs, values)
        outputs = {
            **operation.output_slots,
            **dict(zip(spelling.out, map(operation.output, call.spelling.out), strict=False)),
        }
        given = (name for slot in spelling.out for name in outputs.get(slot, ()))
        first = block.var_recursive(next(itertools.chain(given, operation.reads())))
        draft = Draft({spelling.slot(name): each for name, each in inputs.items()}, attrs, first.spec)
        if (pir := next((each for each in forms if each.spelling is spelling and each.form.fits(draft)), None)) is None:
            raise Unimplemented(f"{operation.describe()} has a PIR form only with {forms[0].form.implies}")
        if pir.form.write:
            pir.form.write(draft)

        operands = [self._operand(block, pir, slot, slots, attrs, first) for slot in pir.operands]
        written = {}
        for field in pir.attributes:
            value = attrs.pop(field.legacy, field.default)
            if field.type != PLACE and (value is REQUIRED or is_tensor(value)):
                raise Unimplemented(f"{operation.describe()} needs a constant `{field.legacy}` in PIR")
            written[field.name] = (field.type, value)
        _refuse_leftovers(operation, call, pir, slots, attrs)

        named = [outputs.get(slot.rstrip("*"), []) for slot in pir.results]
        specs: list[Any] = []
        for slot, names in zip(pir.results, named, strict=True):
            spare = Spec((-1,), pir.form.types.get(slot, first.dtype))
            real = slot.rstrip("*") in (*spelling.out, *call.op.writes.values())
            found = [_declared(block, name) for name in names] if real else []
            if slot.endswith("*"):
                specs.append(found or [spare] * (len(operands[0].spec) if isinstance(operands[0].spec, list) else 1))
            else:
                specs.append(found[0] if found else spare)
        for names, result in zip(named, self.emit(f"1.{pir.name}", operands, specs, written), strict=True):
            parts = self.emit("0.split", [result], result.spec) if isinstance(result.spec, list) else [result]
            self.scope.update(
                (n, v) for n, v in zip(names, parts, strict=False) if not block.var_recursive(n).persistable
            )

    def _operand(
        self, block: Block, pir: Signature, slot: str | Field, slots: Any, attrs: Any, result: Variable
    ) -> Any:
        if slot == "-":
            return self.full(0, Spec((), dtypes.uint8))
        if isinstance(slot, str):
            parts = [self.value(block, name) for name in slots.pop(slot.rstrip("*"), ())]
            return None if not parts else self.combine(parts) if slot.endswith("*") else parts[0]
        value = attrs.pop(slot.legacy, [] if len(slot.type) > 1 else REQUIRED)
        if isinstance(value, VarRef):
            return self.value(block, value.name)
        if is_tensor(value):
            return self.combine([self._local(self.value(block, each.name)) for each in value])
        if len(slot.type) > 1:
            numbers = {"value": ("ls", value), "dtype": ("t", dtypes.int64), "place": ("p", True)}
            return self.emit("1.full_int_array", [], [Spec((np.size(value),), dtypes.int64)], numbers)[0]
        if value is REQUIRED:
            raise Unimplemented(f"pd_op.{pir.name} needs a `{slot.legacy}`")
        value = float(value) if isinstance(value, str) else value
        if result.dtype.is_integer:  # Paddle converts the double to that type, and 2**63 would overflow.
            value = min(value, 2**63 - 1024)
        wide = slot.type == "d" or result.dtype is not dtypes.float32
        dtype = {"i": dtypes.int32, "l": dtypes.int64}.get(slot.type, dtypes.float64 if wide else dtypes.float32)
        return self.full(value, Spec((1,), dtype), on_host=True)


def _declared(block: Block, name: str) -> Spec:
    variable = block.var_recursive(name)
    if variable.declared_shape is None and variable.type is Kind.LOD_TENSOR:
        raise Unimplemented(f"the variable {name!r} has no declared shape")
    return variable.spec


def _spelled(op: Op, pir: Signature, inputs: Any, values: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """Slots and attributes, where an attribute that comes from variables is a `VarRef` or a list of them."""
    spelling = pir.spelling
    slots, attrs = binding.spell(op, spelling, inputs, values, _no_constant)
    expected = {slot.rstrip("*") for slot in pir.operands if isinstance(slot, str)}
    for name in op.attributes.keys() - spelling.fixed.keys():
        source = spelling.attribute(name)
        for slot in {*source.tensor_slots, source.items} & slots.keys() - expected:
            references = list(map(VarRef, slots.pop(slot)))
            attrs[source.attr or name] = references if slot == source.items else references[0]
    return {slot: names for slot, names in slots.items() if names}, attrs


def _no_constant(value: Any, like: Any) -> Variable:
    raise Unimplemented(f"the constant {value!r} has no place in PIR")


def _refuse_leftovers(operation: Operation, call: binding.Call, pir: Signature, slots: Any, attrs: Any) -> None:
    """What PIR has no place for must be ignored by the form, or be what the op does by default."""
    idle = [name for name, each in call.op.attributes.items() if binding.is_default(call.attrs[name], each)]
    spare = {pir.spelling.attribute(name).attr for name in (*idle, *pir.form.ignores, *pir.form.implies)}
    spare.update(pir.spelling.extra)
    left = {k: v for k, v in attrs.items() if k not in spare and not spare_attributes.is_hint(pir.spelling, k)}
    if slots or left:
        raise Unimplemented(f"{operation.describe()} has { ({**slots, **left}) }, for which PIR has no place")


def _rewritten(program: Program) -> Program:
    twin = program.clone()
    builder = Builder(twin, {variable.name for variable in twin.list_vars()})
    for block in twin.blocks:
        builder.block, operations, block.operations = block, block.operations, []
        for operation in operations:
            if rewrite := getattr(registry.find(operation.type), "pir_rewrite", None):
                binding.bind(operation)  # A rewrite would lose the attributes that this refuses.
                rewrite(builder, operation)
            else:
                builder.keep(operation)
    return twin


def dumps(program: Program, twin: int | None = None) -> bytes:
    """`program` marks its inputs and outputs. `twin` is the checksum of the `.pdmodel` that is saved with it."""
    return encoding.wrap(_Writer().write_program(_rewritten(program)), twin)
