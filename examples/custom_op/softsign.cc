// softsign(x) = x / (1 + |x|), with its gradient.
#include "paddle/extension.h"

using paddle::Tensor;

std::vector<Tensor> Softsign(const Tensor& x) {
  PD_CHECK(x.is_cpu(), "my_softsign runs only on the CPU");
  Tensor out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_TYPES(x.dtype(), "my_softsign", ([&] {
    const data_t* from = x.data<data_t>();
    data_t* to = out.data<data_t>();
    for (int64_t i = 0, n = x.numel(); i < n; ++i) to[i] = from[i] / (1 + std::abs(from[i]));
  }));
  return {out};
}

// Built-in operations can be called too. The slope is (1 - |out|) squared.
std::vector<Tensor> SoftsignGrad(const Tensor& out, const Tensor& out_grad) {
  return {out_grad * paddle::square(1 - paddle::abs(out))};
}

PD_BUILD_OP(my_softsign).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Softsign));

PD_BUILD_GRAD_OP(my_softsign)
    .Inputs({"Out", paddle::Grad("Out")})
    .Outputs({paddle::Grad("X")})
    .SetKernelFn(PD_KERNEL(SoftsignGrad));
