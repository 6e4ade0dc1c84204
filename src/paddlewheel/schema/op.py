"""`Op`: everything that the engine knows about one operator."""

from __future__ import annotations

import collections
import enum
import inspect
import typing
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import torch

from paddlewheel.core.errors import EnforceNotMet, InvalidArgument, WrongType
from paddlewheel.schema.attributes import Body, Coercion, coercion, without_none
from paddlewheel.schema.onnx import Onnx
from paddlewheel.schema.pir import Pir, Signature
from paddlewheel.schema.spelling import Attrs, Legacy
from paddlewheel.values.nested import Ragged

Function = TypeVar("Function", bound=Callable[..., Any])
Rewrite = Callable[[Any, Any], None]
REQUIRED = inspect.Parameter.empty


class Aliasing(enum.Enum):
    FRESH = "The result never shares memory with an input."
    VIEW = "The result may share memory with an input, as it does in Paddle."
    MAY_ALIAS = "The kernel's result may share memory with an input, but Paddle copies, so eager calls do too."


class Effect(enum.Flag):
    NONE = 0
    RANDOM = enum.auto()  # Two calls differ, but one whose result is unused can be dropped.
    IO = enum.auto()  # Always runs, and in order.


class Precision(enum.Flag):
    HALF = enum.auto()  # On the white list of mixed precision.
    FLOAT32 = enum.auto()  # On the black list of level O1.
    ALWAYS_FLOAT32 = enum.auto()  # On that of O2 too, since its gradient is a sum that half precision would spoil.
    MIXED = enum.auto()  # Takes half-precision data with float32 weights, or must keep the type of its first input.


HALF, FLOAT32, ALWAYS_FLOAT32, MIXED, _PROMOTED = (*Precision.__members__.values(), Precision(0))
FRESH, VIEW, MAY_ALIAS = Aliasing.FRESH, Aliasing.VIEW, Aliasing.MAY_ALIAS
RANDOM, IO = Effect.RANDOM, Effect.IO


class Form(enum.Enum):
    DENSE = "a torch.Tensor; its LoD travels around the kernel"
    RAGGED = "a Ragged"
    WHOLE = "any value, as it is"


@dataclass(frozen=True)
class Port:
    """An input or a result of a kernel."""

    name: str
    form: Form
    many: bool
    optional: bool

    @staticmethod
    def of(name: str, annotation: Any) -> Port:
        base, optional = without_none(annotation)
        many = typing.get_origin(base) in (list, Sequence)
        if many:
            base = without_none(typing.get_args(base)[0])[0]
        form = Form.DENSE if base is torch.Tensor else Form.RAGGED if base is Ragged else Form.WHOLE
        return Port(name, form, many, optional)


@dataclass(frozen=True)
class Attribute:
    name: str
    annotation: Any
    default: Any
    coerce: Coercion | None


class Op:
    """One operator. Its kernel's positional parameters are its inputs and the keyword-only ones its attributes.

    The annotations are read: `list[...]` and `| None` give an input's arity, `Ragged` asks for its LoD, and an
    attribute's type says how values are converted. An attribute of a numeric type may be given as a tensor; the
    kernel still gets numbers. An attribute that can be None has None as its default.

    extends: another op whose attributes this one has too. The kernel takes them as `**attrs`, to hand them on.
    legacy: the spelling in programs, or several. Without one the op is Paddlewheel's own, and real Paddle cannot run
        a file that holds it.
    pir: its form in `.json` files, or several; True is `Pir()`. A function among them first rewrites each operation,
        given a `Builder`, as others that have a form. A model is saved as `.json` only if all its ops can be.
    onnx: an `Onnx`, or just its rule.
    precision: its class under mixed precision, whose lists name it by its first type. Others take their widest input's.
    listed_as: for an op that Paddle lacks, the type that stands for it in those lists.
    on_shards: the kernel can run on sharded tensors, or, for an update, on each shard. Otherwise they are gathered.
    formula: for an elementwise op, the same function of float32 vectors in the language of `paddlewheel.native`, with
        which the compiler fuses it. It names every attribute that changes a result, apart from `axis`.
    infer: the shape rule, if a shared one fits.
    writes: the inputs that the kernel changes in place, each with the output slot that names its new value.
    writing: whether it does so, given the attributes.
    lod: the input whose LoD dense results get. By default it is the first that has one; False means none.
    batched: the list inputs are independent columns. A program holds one operation for each row of them, and the
        compiler joins those again.
    mirror: the gradient is this same op on the result's gradient, with the attributes that this function returns.
    """

    def __init__(
        self,
        kernel: Callable[..., Any],
        *,
        name: str | None = None,
        extends: Op | None = None,
        legacy: Legacy | str | Sequence[Legacy] | None = None,
        pir: bool | Pir | Rewrite | Sequence[Pir | Rewrite] = (),
        onnx: Onnx | str | Callable[..., Any] | None = None,
        precision: Precision = _PROMOTED,
        listed_as: str | None = None,
        on_shards: bool = False,
        formula: Callable[..., Any] | None = None,
        infer: Callable[..., Any] | None = None,
        aliasing: Aliasing = FRESH,
        effects: Effect = Effect.NONE,
        writes: Mapping[str, str] | None = None,
        writing: Callable[[Attrs], bool] | None = None,
        lod: str | bool = True,
        differentiable: bool = True,
        batched: bool = False,
        mirror: Callable[[Attrs], Attrs] | None = None,
    ) -> None:
        self.kernel = self.plain_kernel = kernel
        self.name: str = name or kernel.__name__
        self.__doc__ = kernel.__doc__
        self._extends, self.is_paddles = extends, legacy is not None
        self._legacy = Legacy(legacy) if isinstance(legacy, str) else legacy
        forms = pir if isinstance(pir, Sequence) else [Pir()] * pir if isinstance(pir, bool) else [pir]
        self._pir = [each for each in forms if isinstance(each, Pir)]
        self.pir_rewrite = next((each for each in forms if not isinstance(each, Pir)), None)
        self.onnx_rule = onnx if onnx is None or isinstance(onnx, Onnx) else Onnx(onnx)
        self.onnx_obstacle: str | None = None  # Why there is no rule. `without_onnx` sets it.
        self.precision, self.listed_as, self.on_shards = precision, listed_as, on_shards
        self.formula, self.shape_rule = formula, infer
        self.aliasing, self.effects = aliasing, effects
        self.writes, self._writing = dict(writes or {}), writing
        self.lod, self.differentiable, self.batched, self.mirror = lod, differentiable, batched, mirror
        self.gradient_rule: Callable[..., Any] | None = None
        self.gradient_applies: Callable[[Attrs], bool] | None = None
        self.saving_kernel: Callable[..., Any] | None = None
        self.decomposition: Callable[..., Any] | None = None

    def __repr__(self) -> str:
        return f"<op {self.name}>"

    def infer(self, rule: Function) -> Function:
        """Set the shape rule. It takes a `Spec` for each tensor, and whichever attributes it names."""
        self.shape_rule = rule
        return rule

    def gradient(self, rule: Function) -> Function:
        """Set an explicit gradient, which compiled programs use in place of autograd and which must equal it.

        Its positional parameters name what it needs: inputs, `<input>_shape`, `out` (the first result), `out_grad`
        and `saved`; for a list of results `out_grad` is a list, with None for those that have no gradient.
        Its keyword-only ones are attributes, or `wanted`, a bool for each input. It returns a gradient
        for each input in order, or for the first few; one that is not wanted may be None. It changes no argument,
        and is not used for complex or mixed floating types.
        """
        self.gradient_rule = rule
        return rule

    def gradient_when(self, applies: Callable[[Attrs], bool]) -> Callable[[Function], Function]:
        """Set an explicit gradient that covers only some attribute values."""
        self.gradient_applies = applies
        return self.gradient

    def saving(self, kernel: Function) -> Function:
        """Set the kernel that runs before the explicit gradient. It returns the op's results and then `saved`."""
        self.saving_kernel = kernel
        return kernel

    def decompose(self, function: Function) -> Function:
        """Have programs hold the ops that `function` calls in place of this one, which Paddle does not have."""
        self.decomposition = function
        return function

    def fused(self, formula: Function) -> Function:
        """Set the `formula`."""
        self.formula = formula
        return formula

    def onnx(self, rule: Callable[..., Any] | str | None = None, /, **settings: Any) -> Any:
        """Set the ONNX rule. Decorate a function with this, or with this called on the settings of `Onnx`."""
        if rule is None:
            return partial(self.onnx, **settings)
        self.onnx_rule = Onnx(rule, **settings)
        return rule

    @cached_property
    def _hints(self) -> dict[str, Any]:
        # A gradient rule may be a lambda, which has no annotations and one result.
        return collections.defaultdict(lambda: Any, typing.get_type_hints(self.plain_kernel))

    @cached_property
    def _parameters(self) -> list[inspect.Parameter]:
        found = inspect.signature(self.plain_kernel).parameters.values()
        return [each for each in found if not (self._extends and each.kind == each.VAR_KEYWORD)]

    @cached_property
    def inputs(self) -> tuple[Port, ...]:
        return tuple(Port.of(p.name, self._hints[p.name]) for p in self._parameters if p.kind != p.KEYWORD_ONLY)

    @cached_property
    def attributes(self) -> dict[str, Attribute]:
        found = (p for p in self._parameters if p.kind == p.KEYWORD_ONLY)
        own = {p.name: Attribute(p.name, self._hints[p.name], p.default, coercion(self._hints[p.name])) for p in found}
        return self._extends.attributes | own if self._extends else own

    @cached_property
    def returns_tuple(self) -> bool:
        return typing.get_origin(self._hints["return"]) is tuple

    @cached_property
    def results(self) -> tuple[Port, ...]:
        returned = self._hints["return"]
        each = typing.get_args(returned) if self.returns_tuple else () if returned is type(None) else (returned,)
        return tuple(Port.of(f"result{index}", annotation) for index, annotation in enumerate(each))

    @cached_property
    def body_attribute(self) -> str | None:
        """For control flow: the attribute that holds the sub-block."""
        return next((name for name, attribute in self.attributes.items() if attribute.annotation is Body), None)

    @cached_property
    def spellings(self) -> tuple[Legacy, ...]:
        if self._legacy is None:
            slots = [f"Out{index or ''}" for index in range(len(self.results))]
            return (Legacy(self.own_type, out=slots, named=self.name),)
        return (self._legacy,) if isinstance(self._legacy, Legacy) else tuple(self._legacy)

    @cached_property
    def pir(self) -> tuple[Signature, ...]:
        return tuple(form.signature(self) for form in self._pir)

    @property
    def own_type(self) -> str:
        return f"pw_{self.name}"

    @property
    def types(self) -> list[str]:
        return [spelling.type for spelling in self.spellings] if self.is_paddles else [self.own_type]

    def written(self, attrs: Attrs) -> Mapping[str, str]:
        return self.writes if self._writing is None or self._writing(attrs) else {}

    def coerce(self, name: str, value: Any) -> Any:
        convert = self.attributes[name].coerce
        try:
            return value if convert is None else convert(value)
        except (TypeError, ValueError) as error:
            kind: type[EnforceNotMet] = WrongType if isinstance(error, TypeError) else InvalidArgument
            raise kind(f"`{name}` of {self.name}: {error}") from None
