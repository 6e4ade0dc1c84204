#include "paddle/extension.h"

using paddle::Tensor;

struct Total {
  Tensor value;
  void add(const Tensor& x) { value = value.defined() ? value + x : x; }
};

std::vector<Tensor> Doubled(const Tensor& x) { return {x + x}; }

PD_BUILD_OP(bound_doubled).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Doubled));

PYBIND11_MODULE(PADDLE_EXTENSION_NAME, m) {
  m.def("grown", [](const Tensor& x, paddle::optional<Tensor> y) { return y ? x.exp() * *y : x.exp(); }, py::arg("x"),
        py::arg("y") = py::none());
  m.def("reversed", [](std::vector<Tensor> items) { return std::vector<Tensor>(items.rbegin(), items.rend()); });
  m.def("counted", [](int count) {
    PD_CHECK(count >= 0, "A count cannot be negative.");
    Tensor out = paddle::empty({count}, paddle::DataType::INT64);
    std::iota(out.data<int64_t>(), out.data<int64_t>() + count, 0);
    return out;
  }, py::call_guard<py::gil_scoped_release>());
  py::class_<Total>(m, "Total").def(py::init<>()).def("add", &Total::add).def_readwrite("value", &Total::value);
}
