"""The settings of one parameter."""

from __future__ import annotations

from typing import Any

from paddle._core.initializer import Initializer
from paddlewheel.core.errors import WrongType


class ParamAttr:
    """How a parameter is named, initialized and trained. `learning_rate` multiplies the optimizer's."""

    def __init__(
        self,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = True,
        need_clip: bool = True,
        *,
        gradient_clip: Any = None,
    ) -> None:
        if not isinstance(name, str | None) or not isinstance(learning_rate, int | float):
            raise WrongType(
                f"`name` must be a string and `learning_rate` a number, but got {name!r} and {learning_rate!r}."
            )
        if name == "":
            raise ValueError("The name of a parameter cannot be empty.")
        self.name, self.initializer, self.learning_rate = name, initializer, learning_rate
        self.regularizer, self.trainable = regularizer, trainable
        self.do_model_average, self.need_clip = do_model_average, need_clip
        if gradient_clip is not None:  # Of 1.7 and before.
            self.gradient_clip = gradient_clip

    @staticmethod
    def _to_attr(arg: Any) -> Any:
        """Accept a name, an initializer or a regularizer in place of the settings. False means no parameter."""
        if isinstance(arg, list | tuple):
            return [ParamAttr._to_attr(each) for each in arg]
        if isinstance(arg, ParamAttr) or arg is False:
            return arg
        if arg is None or arg is True:
            return ParamAttr()
        if isinstance(arg, str):
            return ParamAttr(name=arg)
        if isinstance(arg, Initializer):
            return ParamAttr(initializer=arg)
        if hasattr(arg, "_coeff"):
            return ParamAttr(regularizer=arg)
        raise WrongType(f"Expected a ParamAttr, a name, an initializer or False, but got {type(arg).__name__}.")


class WeightNormParamAttr(ParamAttr):
    """Make a program's weight the product of a direction and a length, which is taken over all axes but `dim`."""

    def __init__(
        self,
        dim: int | None = None,
        name: str | None = None,
        initializer: Initializer | None = None,
        learning_rate: float = 1.0,
        regularizer: Any = None,
        trainable: bool = True,
        do_model_average: bool = False,
        need_clip: bool = True,
    ) -> None:
        super().__init__(name, initializer, learning_rate, regularizer, trainable, do_model_average, need_clip)
        self.dim = dim
