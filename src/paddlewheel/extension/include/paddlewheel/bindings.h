// What lets pybind11 pass tensors. A library that includes this serves only the Python that it was built for.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "paddlewheel/operators.h"

namespace py = pybind11;

namespace pybind11::detail {

// The host converts, so that the library needs nothing of PyTorch's. Python objects go by their address.
template <>
struct type_caster<paddle::Tensor> {
  PYBIND11_TYPE_CASTER(paddle::Tensor, const_name("paddle.Tensor"));

  bool load(handle given, bool) {
    value = paddle::detail::ask_host<paddle::Tensor>("from_python", reinterpret_cast<intptr_t>(given.ptr()));
    return value.defined();
  }

  static handle cast(const paddle::Tensor& tensor, return_value_policy, handle) {
    list result;
    paddle::detail::ask_host<paddle::Tensor>("to_python", tensor, reinterpret_cast<intptr_t>(result.ptr()));
    return object(result[0]).release();
  }
};

template <typename T>
struct type_caster<paddle::optional<T>> : optional_caster<paddle::optional<T>> {};

}  // namespace pybind11::detail

// The host calls this before it imports the module.
PW_EXPORTED const char* pw_bind() {
  paddle::detail::connection().has_bindings = true;
  return PW_PYTHON_ABI;
}
