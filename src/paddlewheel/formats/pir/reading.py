"""From PIR's JSON to a program."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from paddlewheel.core import dtypes
from paddlewheel.core.dtypes import Kind
from paddlewheel.core.errors import EnforceNotMet, Unimplemented
from paddlewheel.formats import export
from paddlewheel.formats.pir import encoding
from paddlewheel.formats.pir.encoding import Json
from paddlewheel.formats.source import JSON, MAX_BLOCK_NESTING, MAX_RANK, Malformed, Source
from paddlewheel.ir import Block, Builder, ParameterVariable, Program, Variable, binding
from paddlewheel.ops.creation.constants import as_stored
from paddlewheel.schema import Draft, Pir, Spec, registry, spare_attributes
from paddlewheel.schema.op import REQUIRED
from paddlewheel.schema.pir import COMPOSITES, PLACE, Field, Signature
from paddlewheel.schema.spelling import VarRef

_ANNOTATIONS = ("struct_name", "op_callstack", "op_role", "chunk_id", "origin_id", "op_namescope", "op_dist_attr",
                "sym_shape_str", "is_inplace", "stop_gradient", "persistable", "place")  # fmt: skip
# These end in an underscore for the sake of running statistics and the like. Their first result is a new tensor.
_NOT_IN_PLACE = ("batch_norm_", "sync_batch_norm_", "rnn_")


def _attributes(node: Json, key: str = "A") -> dict[str, Any]:
    return {each["N"]: encoding.read_attribute(each["AT"]) for each in node.get(key, ())}


def _only_block(region: Json) -> Json:
    (block,) = region["blocks"]
    return block


def _nodes(block: Json, depth: int = 0) -> Iterator[Json]:
    if depth > MAX_BLOCK_NESTING:
        raise Malformed(f"its blocks are nested more than {MAX_BLOCK_NESTING} deep")
    for node in block["ops"]:
        yield node
        for inner in (each for region in node.get("regions", ()) for each in region["blocks"]):
            yield from _nodes(inner, depth + 1)


def _overwritten(node: Json) -> int | None:
    """The operand that an in-place operation changes."""
    name = node["#"][2:]
    if not name.endswith("_") or name in _NOT_IN_PLACE or not node["I"]:
        return None
    return int(name in ("assign_out_", "where_"))


class _Reader(Builder):
    def __init__(self, top: Json) -> None:
        nodes = list(_nodes(top))
        names = {node["A"][3] if node["#"] == "p" else _attributes(node).get("name", "") for node in nodes
                 if node["#"] in ("p", "1.data", "1.feed", "1.fetch")}  # fmt: skip
        if not all(isinstance(name, str) for name in names):
            raise Malformed("a name is no string")
        super().__init__(Program(), names)
        self.values: dict[int, Any] = {0: None}
        self.constants: dict[str, list[Any]] = {}
        self.changing = {node["I"][at]["%"] for node in nodes if (at := _overwritten(node)) is not None}
        self.signatures: dict[str, list[Signature]] = {}
        for op in dict.fromkeys(registry.all_types().values()):
            for signature in op.pir:
                self.signatures.setdefault(signature.name, []).append(signature)
        self.feeds: list[tuple[int, str]] = []
        self.fetches: list[tuple[int, str]] = []

    def run(self, top: Json) -> Program:
        self.read_block(top)
        read = {name for operation in self.program.all_operations() for name in operation.reads()}
        folded = self.constants.keys() - read
        for block in self.program.blocks:
            block.operations = [each for each in block.operations if folded.isdisjoint(each.writes())]
        self.program._drop_variables(lambda variable: variable.name in folded)
        if self.fetches:
            export.mark_feeds(self.program, [name for _, name in sorted(self.feeds)])
            export.mark_fetches(self.program, [name for _, name in sorted(self.fetches)])
        return self.program

    def read_block(self, block: Json) -> list[Any]:
        """Translate the operations, and give what the block yields."""
        for node in block["ops"]:
            if node["#"] == "p":
                self._parameter(node)
                continue
            operands = [self.values[each["%"]] for each in node["I"]]
            if node["#"] == "2.yield":
                return operands
            specs = [encoding.read_type(each["TT"]) for each in node["O"]]
            results = self._operation(node, operands, specs)
            if (at := _overwritten(node)) is not None and results and _same_type(operands[at], results[0]):
                results[0] = self.call("assign", results[0], out=operands[at])
            for each, result in zip(node["O"], results, strict=False):
                if each["%"]:
                    self.values[each["%"]] = result
        return []

    def _parameter(self, node: Json) -> None:
        name, spec = node["A"][3], encoding.read_type(node["O"]["TT"])
        persistable, stopped, _ = node.get("OA") or (1, 0, 1)
        variable = self.program.global_block().vars.get(name)
        if variable is None:
            variable = ParameterVariable(self.program.global_block(), spec.shape, spec.dtype, name)
            variable.persistable, variable.stop_gradient = bool(persistable), bool(stopped)
            if not persistable:
                del self.program.global_block().vars[name]
                variable = self.full(0, spec.dtype)
                self.constants[variable.name] = [0]
        self.values[node["O"]["%"]] = variable

    def _fresh(self, hint: str, spec: Any) -> Any:
        return binding.map_operand(lambda each: self.variable(hint, each), spec)

    def _operation(self, node: Json, operands: list[Any], specs: list[Any]) -> list[Any]:
        dialect, _, name = node["#"].partition(".")
        attrs = {key: value for key, value in _attributes(node).items() if key not in _ANNOTATIONS}
        structural = getattr(self, f"_read_{name}", None) if dialect == "1" else None
        if dialect == "0" and name in ("combine", "split", "slice"):
            return (
                [operands] if name == "combine" else operands[0] if name == "split" else [operands[0][attrs["index"]]]
            )
        if dialect == "0" and name == "shadow_output":
            return []
        if structural is not None:
            return structural(node, operands, attrs, specs)  # type: ignore[no-any-return]
        plain = name if name in self.signatures else name.removesuffix("_")
        if dialect == "1" and plain in ("full", "assign_value"):
            operands = []
        found = self.signatures.get(plain, []) if dialect == "1" else _custom(plain, attrs) if dialect == "3" else []
        if dialect == "1" and plain in COMPOSITES:
            made = binding.flatten([COMPOSITES[plain](self, *operands, **attrs)])
            return [self._conformed(each, spec) for each, spec in zip(made, specs, strict=False)]
        if not found:
            results = [self._fresh(name, spec) for spec in specs]
            inputs, outputs = ({f"{key}{n}": each for n, each in enumerate(group)}
                               for key, group in (("X", operands), ("Out", results)))  # fmt: skip
            self.add(f"{'custom_op' if dialect == '3' else 'pd_op'}.{name}", inputs, outputs, {})
            return results
        # Where several ops share a name, a fixed attribute tells them apart.
        fitting = (each for each in found if each.form.fixed.items() <= attrs.items())
        results = self._by_signature(next(fitting, found[0]), operands, attrs, specs)
        if name == "full" and node["O"][0]["%"] not in self.changing and 0 <= specs[0].numel <= MAX_RANK:
            self.constants[results[0].name] = [as_stored(attrs["value"], specs[0].dtype)] * specs[0].numel
        return results

    def _by_signature(self, pir: Signature, operands: list[Any], given: dict[str, Any], specs: list[Any]) -> list[Any]:
        (op, spelling), form = registry.lookup(pir.spelling.type), pir.form
        known = {spelling.attribute(name).attr for name in op.attributes}
        inputs, attrs = {}, dict(form.implies)
        fields = [*pir.attributes, *(each for each in pir.operands if isinstance(each, Field))]
        watched = spare_attributes.idle_values(spelling).keys() - known  # Binding the operation judges these.
        for name in sorted(given.keys() - {field.name for field in fields}):
            if name in watched:
                attrs[name] = given[name]
            elif name in known or not spare_attributes.is_hint(spelling, name):
                raise Unimplemented(f"The attribute {name}={given[name]!r} of pd_op.{pir.name} is not supported.")
        if any(operand is not None for operand in operands[len(pir.operands) :]):
            raise Unimplemented(f"pd_op.{pir.name} can have {len(pir.operands)} operands, but has {len(operands)}.")
        for field in fields:
            value = given.get(field.name, field.default)
            if field.name in form.fixed and value != field.default:
                raise Unimplemented(f"{field.name}={value!r} of pd_op.{pir.name} is not supported.")
            if value is not REQUIRED and field.type != PLACE:
                attrs[field.legacy] = value
        for slot, operand in zip(pir.operands, operands, strict=False):
            if isinstance(slot, Field) and operand is not None:
                attrs[slot.legacy] = self._as_attribute(operand, many=len(slot.type) > 1)
            elif isinstance(slot, str) and slot != "-":
                inputs[slot.rstrip("*")] = self.cast(operand, specs[0].dtype) if form.casts else operand
        if form.read:
            form.read(Draft(inputs, attrs, specs[0]))
        outputs = {
            slot.rstrip("*"): self._fresh(pir.name, spec) for slot, spec in zip(pir.results, specs, strict=False)
        }
        outputs.update({slot: inputs.get(spelling.slot(name)) for name, slot in op.writes.items()})
        if "PreviousOut" in inputs:
            outputs["Out"] = inputs["PreviousOut"]
        inferred = self.spell(spelling.type, inputs, {slot: v for slot, v in outputs.items() if v is not None}, attrs)
        results = []
        for slot, spec in zip(pir.results, specs, strict=False):
            result, found = outputs[slot.rstrip("*")], inferred.get(slot)
            if isinstance(found, Spec) and isinstance(result, Variable) and found.kind is Kind.LOD_TENSOR:
                result.set_spec(found)
                result = self._conformed(result, spec)
            results.append(result)
        if form.finish:
            form.finish(self, results, attrs)
        return results

    def _conformed(self, result: Variable, spec: Spec | None) -> Variable:
        """`result` with the declared type. The two generations differ over integer widths and 0-d results."""
        if spec is not None and spec.kind is Kind.LOD_TENSOR:
            if spec.dtype.is_integer and result.dtype.is_integer:  # Other declared types are sometimes just wrong.
                result = self.cast(result, spec.dtype)
            if {result.declared_shape, spec.shape} == {(), (1,)}:
                result = self.call("reshape2", result, shape=list(spec.shape))
            if result.ndim == spec.ndim:
                sizes = zip(spec.shape, result.spec.shape, strict=True)
                result.set_shape([found if found >= 0 else declared for declared, found in sizes])
            elif result.declared_shape is None:
                result.set_spec(spec)
        return result

    def _as_attribute(self, operand: Any, many: bool) -> Any:
        parts = operand if isinstance(operand, list) else [operand]
        if all(each.name in self.constants for each in parts):
            values = [value for each in parts for value in self.constants[each.name]]
            return values if many else values[0]
        return [VarRef(each.name) for each in parts] if isinstance(operand, list) else VarRef(operand.name)

    def _read_full_int_array(self, node: Json, operands: Any, attrs: Any, specs: list[Spec]) -> list[Variable]:
        values = [int(each) for each in attrs["value"]]
        result = self.call("assign_value", values=values, shape=[len(values)], dtype=specs[0].dtype.value)
        if node["O"][0]["%"] not in self.changing:
            self.constants[result.name] = values
        return [result]

    def _read_data(self, node: Json, operands: Any, attrs: Any, specs: list[Spec]) -> list[Variable]:
        block, flags = self.program.global_block(), _attributes(node, "OA")
        if attrs["name"] not in block.vars:
            variable = Variable(block, name=attrs["name"], persistable=flags.get("persistable") == [True])
            variable.set_spec(specs[0])
            variable.stop_gradient = flags.get("stop_gradient") != [False]
            if not variable.persistable:
                variable.is_data = variable.need_check_feed = True
                self.feeds.append((int(attrs.get("col", len(self.feeds))), variable.name))
        return [block.vars[attrs["name"]]]

    _read_feed = _read_data

    def _read_fetch(self, node: Json, operands: list[Variable], attrs: Any, specs: Any) -> list[Variable]:
        taken = self.block.find(attrs["name"]) is not None
        result = self.variable("fetch") if taken else Variable(self.block, name=attrs["name"])
        result.set_spec(operands[0].spec)
        self.fetches.append((int(attrs["col"]), self.call("assign", operands[0], out=result).name))
        return [result]

    def _read_assign_out_(self, node: Json, operands: list[Variable], attrs: Any, specs: Any) -> list[Variable]:
        return [self.call("assign", operands[0], out=operands[1])]

    def _read_create_array(self, node: Json, operands: Any, attrs: Any, specs: list[Spec]) -> list[Variable]:
        return [self.variable("array", specs[0])]

    def _read_assert(self, node: Json, operands: list[Any], attrs: Any, specs: Any) -> list[Variable]:
        self.spell("assert", {"Cond": operands[0], "Data": operands[1]}, {}, attrs)
        return []

    def _read_pylayer(self, node: Json, operands: list[Any], attrs: Any, specs: Any) -> list[Variable]:
        body = _only_block(node["regions"][0])
        self.values.update({each["#"]: operand for each, operand in zip(body["args"], operands, strict=False)})
        return self.read_block(body)

    @contextlib.contextmanager
    def _inside(self) -> Iterator[Block]:
        outer = self.block
        self.program.blocks.append(body := Block(self.program, len(self.program.blocks), outer.idx))
        self.block = body
        yield body
        self.block = outer

    def _assign_all(self, values: list[Any], targets: list[Any]) -> None:
        """As if at once: a loop may exchange two of its variables."""
        pairs = [(value, target) for value, target in zip(values, targets, strict=True) if value is not target]
        names = {target.name for _, target in pairs if target is not None}
        pairs = [
            (self.call("assign", v) if v.name in names else v, t) for v, t in pairs if v is not None and t is not None
        ]
        for value, target in pairs:
            self.call("assign", value, out=target)

    def _control(self, type_: str, slot: str, condition: Variable, scopes: str, **attrs: Any) -> None:
        holder = self.variable("scope", Spec((), dtypes.float32, kind=Kind.STEP_SCOPES))
        self.block.complete_captures(self.add(type_, {slot: condition}, {scopes: holder}, attrs))

    def _read_if(self, node: Json, operands: list[Variable], attrs: Any, specs: list[Any]) -> list[Variable]:
        results, condition = [self._fresh("if", spec) for spec in specs], self.cast(operands[0], dtypes.bool_)
        for region, when in zip(node["regions"], (condition, self.call("logical_not", condition)), strict=True):
            if region["blocks"]:
                with self._inside() as body:
                    yielded = self.read_block(_only_block(region))
                    self._assign_all(yielded, results)
                self._control("conditional_block", "Cond", when, "Scope", sub_block=body, is_scalar_condition=True)
        return results

    def _read_while(self, node: Json, operands: list[Variable], attrs: Any, specs: Any) -> list[Variable]:
        inner = _only_block(node["regions"][0])
        carried = [self.variable("while", encoding.read_type(each["TT"])) for each in inner["args"]]
        condition = self.variable("condition", operands[0].spec)
        self._assign_all(operands, [condition, *carried])
        self.values.update({each["#"]: variable for each, variable in zip(inner["args"], carried, strict=True)})
        with self._inside() as body:
            self._assign_all(self.read_block(inner), [condition, *carried])
        self._control("while", "Condition", condition, "StepScopes", sub_block=body, is_test=False)
        return carried


def _same_type(first: Any, second: Any) -> bool:
    if not isinstance(first, Variable) or not isinstance(second, Variable) or first is second:
        return False
    sizes = zip(first.spec.shape, second.spec.shape, strict=False)
    return (first.dtype, first.ndim) == (second.dtype, second.ndim) and all(a == b or -1 in (a, b) for a, b in sizes)


def _custom(name: str, attrs: dict[str, Any]) -> list[Signature]:
    if registry.find(name) is None:
        return []
    op, spelling = registry.lookup(name)
    fields = tuple(Field(key, key, "n", REQUIRED) for key in attrs)
    return [Signature(name, Pir(), spelling, tuple(spelling.slot(p.name) for p in op.inputs), spelling.out, fields)]


def read(source: Source) -> tuple[Program, int]:
    """The program, and the version of the format. An operation that we lack keeps its PIR name as its type."""
    with source.parsing(JSON):
        content, version = encoding.unwrap(source.read(source.remaining))
        try:
            top = _only_block(content["regions"][0])
            return _Reader(top).run(top), version
        except Unimplemented as error:
            raise Unimplemented(f"Cannot read {source.name}: {error}") from None
        except (
            EnforceNotMet,
            LookupError,
            TypeError,
            ValueError,
            AttributeError,
            ArithmeticError,
            RecursionError,
        ) as error:
            raise Malformed(f"its program is damaged ({type(error).__name__}: {str(error)[:300]})") from error
