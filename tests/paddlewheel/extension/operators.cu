#include "paddle/extension.h"

template <typename T>
__global__ void Gate(const T* x, const T* gate, T* out, int64_t count) {
  const int64_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = gate[i] > 0 ? x[i] : T(0);
}

paddle::Tensor RectifyOnGpu(const paddle::Tensor& x, const paddle::Tensor& gate) {
  paddle::Tensor out = paddle::empty_like(x);
  PD_DISPATCH_FLOATING_AND_HALF_TYPES(x.dtype(), "rectify", ([&] {
    Gate<<<x.numel() / 256 + 1, 256, 0, x.stream()>>>(x.data<data_t>(), gate.data<data_t>(), out.data<data_t>(), x.numel());
  }));
  return out;
}
