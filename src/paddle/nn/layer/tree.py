"""The part of `Layer` that holds named members and walks them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, Self

from paddle._core.public import public
from paddle._core.signatures import formerly
from paddle.nn.layer.members import Members
from paddlewheel.capture.evaluating import TrainingFlag
from paddlewheel.core.errors import InvalidArgument, WrongType, of_type
from paddlewheel.ir import Variable
from paddlewheel.values.tensor import Parameter, Tensor

_TABLES = {"_parameters": "parameter", "_sub_layers": "sublayer", "_buffers": "buffer"}


def joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


class LayerTree:
    """Parameters, buffers and sublayers, which are registered by assigning them to attributes."""

    training = TrainingFlag()
    _parameters: Members
    _sub_layers: Members
    _buffers: Members
    _non_persistable_buffer_names_set: set[str]

    def __init__(self) -> None:
        for table in _TABLES:
            setattr(self, table, ())
        vars(self)["_non_persistable_buffer_names_set"] = set()

    def __getattr__(self, name: str) -> Any:
        for table in _TABLES:
            if name in vars(self).get(table, ()):
                return vars(self)[table][name]
        return object.__getattribute__(self, "_sub_layers" if name == "_modules" else name)  # PyTorch's name.

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "training" and type(value) is bool:  # Some scripts set it on every layer at each step.
            return object.__setattr__(self, name, value)
        own = vars(self)
        if name in _TABLES:
            for key in own.get(name, ()):
                own.pop(key, None)
            own[name] = Members(value, self)
            return
        descriptor = getattr(type(self), name, None)
        if isinstance(descriptor, property) and descriptor.fset is not None:
            descriptor.fset(self, value)
            return
        holder = next((table for table in _TABLES if name in own.get(table, ())), None)
        if isinstance(value, Parameter | LayerTree):
            table = "_parameters" if isinstance(value, Parameter) else "_sub_layers"
        elif holder is not None:
            table = holder
            if value is not None and not (holder == "_buffers" and isinstance(value, Tensor)):
                kind = _TABLES[holder]
                raise WrongType(f"`{name}` is a {kind}, so it takes a {kind} or None, but got {type(value).__name__}.")
        elif isinstance(value, Tensor) and not isinstance(value, Variable) and "_buffers" in own:
            table = "_buffers"
            self._non_persistable_buffer_names_set.add(name)
        else:
            object.__setattr__(self, name, value)
            return
        self._require_init()
        if holder not in (None, table):
            del own[holder][name]
        own[table][name] = own[name] = value

    def __delattr__(self, name: str) -> None:
        for table in _TABLES:
            if name in vars(self).get(table, ()):
                del vars(self)[table][name]
                self._non_persistable_buffer_names_set.discard(name)
                return
        object.__delattr__(self, name)

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).update({table: Members(state[table], self) for table in _TABLES if table in state})

    def _require_init(self) -> None:
        if "_parameters" not in vars(self):
            raise InvalidArgument(f"{type(self).__name__}.__init__ must call super().__init__() before anything else.")

    def _check_new_name(self, name: str, table: str) -> None:
        self._require_init()
        kind = _TABLES[table]
        of_type(name, str, f"a string, as the name of a {kind}", "name")
        if not name or "." in name:
            raise KeyError(f"The name of a {kind} cannot be empty or hold a dot, but it is {name!r}.")
        if hasattr(self, name) and name not in vars(self)[table]:
            raise KeyError(f"This layer already has an attribute {name!r}.")

    def add_parameter(self, name: str, parameter: Any) -> Any:
        """Register a parameter under `name`, and return it."""
        self._check_new_name(name, "_parameters")
        self._parameters[name] = of_type(parameter, Parameter | None, "a parameter or None", name)
        return parameter

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Register a parameter under `name`."""
        self.add_parameter(name, param)

    def add_sublayer(self, name: str, sublayer: Any) -> Any:
        """Register a layer under `name`, and return it."""
        of_type(sublayer, LayerTree | None, "a Layer or None", name)
        self._require_init()
        self._sub_layers[name] = sublayer
        return sublayer

    def add_module(self, name: str, module: Any) -> None:
        """Register a layer under `name`, which must be free and hold no dot."""
        self._check_new_name(name, "_sub_layers")
        self.add_sublayer(name, module)

    register_module = add_module

    def register_buffer(
        self, name: str, tensor: Tensor | None, persistable: bool = True, *, persistent: bool | None = None
    ) -> None:
        """Register a tensor that is state but is not trained. `state_dict` holds it if it is `persistable`."""
        self._check_new_name(name, "_buffers")
        self._buffers[name] = of_type(tensor, Tensor | None, "a tensor or None", name)
        unsaved = self._non_persistable_buffer_names_set
        (unsaved.discard if (persistable if persistent is None else persistent) else unsaved.add)(name)

    def named_children(self) -> Iterator[tuple[str, Any]]:
        """Each direct sublayer once, with its name."""
        seen = set()
        for name, layer in self._sub_layers.items():
            if layer is not None and id(layer) not in seen:
                seen.add(id(layer))
                yield name, layer

    def children(self) -> Iterator[Any]:
        """Each direct sublayer once."""
        return (layer for _, layer in self.named_children())

    @formerly("self prefix include_sublayers include_self layers_set", where="orders_of_1_8")
    def named_sublayers(
        self,
        prefix: str = "",
        include_self: bool = False,
        layers_set: set[Any] | None = None,
        remove_duplicate: bool = True,
        *,
        include_sublayers: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        """All layers below this one, parents first, with their dotted names."""
        seen = set() if layers_set is None else layers_set
        for name, layer in self._walk(prefix, seen, remove_duplicate):
            if layer is not self and not include_sublayers:
                return
            if layer is not self or include_self:
                yield name, layer

    def _walk(self, prefix: str, seen: set[Any], once: bool) -> Iterator[tuple[str, Any]]:
        if self not in seen:
            if once:
                seen.add(self)
            yield prefix, self
            for name, layer in self._sub_layers.items():
                if layer is not None:
                    yield from layer._walk(f"{prefix}.{name}" if prefix else str(name), seen, once)

    @formerly("self include_sublayers", where="orders_of_1_8")
    def sublayers(self, include_self: bool = False, *, include_sublayers: bool = True) -> list[Any]:
        """All layers below this one, parents first."""
        if not include_sublayers:
            return [*[self] * include_self, *self.children()]
        return [layer for _, layer in self.named_sublayers(include_self=include_self)]

    def named_modules(
        self, memo: set[Any] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Any]]:
        """This layer and all below it, with their dotted names."""
        return self._walk(prefix, set() if memo is None else memo, remove_duplicate)

    def modules(self) -> Iterator[Any]:
        """This layer and all below it."""
        return (layer for _, layer in self.named_modules())

    def _named_members(self, table: str, prefix: str, deep: bool, once: bool) -> Iterator[tuple[str, Any]]:
        seen = set()
        layers = self._walk(prefix, set(), once) if deep else [(prefix, self)]
        for path, layer in layers:
            for name, member in list(vars(layer)[table].items()):
                if member is not None and not (once and id(member) in seen):
                    seen.add(id(member))
                    yield joined(path, name), member

    @public(aliases={"recurse": "include_sublayers"})
    def named_parameters(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their dotted names."""
        return self._named_members("_parameters", prefix, include_sublayers, remove_duplicate)

    @public(aliases={"recurse": "include_sublayers"})
    def parameters(self, include_sublayers: bool = True) -> list[Parameter]:
        """The parameters, each once."""
        return [parameter for _, parameter in self.named_parameters(include_sublayers=include_sublayers)]

    @public(aliases={"recurse": "include_sublayers"})
    def named_buffers(
        self, prefix: str = "", include_sublayers: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their dotted names."""
        return self._named_members("_buffers", prefix, include_sublayers, remove_duplicate)

    @public(aliases={"recurse": "include_sublayers"})
    def buffers(self, include_sublayers: bool = True) -> list[Tensor]:
        """The buffers, each once."""
        return [buffer for _, buffer in self.named_buffers(include_sublayers=include_sublayers)]

    def _member(self, target: str, table: str) -> Any:
        path, _, name = target.rpartition(".")
        members = vars(self.get_sublayer(path))[table]
        if name not in members:
            raise AttributeError(f"{type(self).__name__} has no {_TABLES[table]} {target!r}.")
        return members[name]

    def get_sublayer(self, target: str) -> Any:
        """The layer with this dotted name."""
        return self._member(target, "_sub_layers") if target else self

    def get_parameter(self, target: str) -> Parameter:
        """The parameter with this dotted name."""
        return self._member(target, "_parameters")

    def get_buffer(self, target: str) -> Tensor:
        """The buffer with this dotted name."""
        return self._member(target, "_buffers")

    @public(aliases={"module": "layer"})
    def set_sublayer(self, target: str, layer: Any, strict: bool = False) -> None:
        """Put `layer` at a dotted name. With `strict`, there must be one there already."""
        if not target or not isinstance(layer, LayerTree):
            raise InvalidArgument(f"Expected a dotted name and a Layer, but got {target!r} and {type(layer).__name__}.")
        path, _, name = target.rpartition(".")
        parent = self.get_sublayer(path)
        if strict or hasattr(parent, name):
            self.get_sublayer(target)
        setattr(parent, name, layer)

    get_submodule, set_submodule = get_sublayer, set_sublayer

    def apply(self, fn: Callable[[Any], Any]) -> Self:
        """Call `fn` on every sublayer, children first, and then on this layer."""
        for layer in list(self.children()):
            layer.apply(fn)
        fn(self)
        return self
