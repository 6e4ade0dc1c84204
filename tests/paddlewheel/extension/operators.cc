// Operators for the tests, in the styles of 2021, 2022 and 2024.
#include "paddle/extension.h"

using paddle::DataType;
using paddle::Grad;
using paddle::Tensor;
using paddle::Vec;
using Shape = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

// Defined only in operators.cu, which a machine without a GPU skips.
Tensor RectifyOnGpu(const Tensor& x, const Tensor& gate);

// `x` where `gate` is positive, and 0 elsewhere.
Tensors Gated(const Tensor& x, const Tensor& gate) {
  if (x.place() == paddle::PlaceType::kGPU) return {RectifyOnGpu(x, gate)};
  Tensor out(paddle::PlaceType::kCPU, x.shape());
  PD_DISPATCH_FLOATING_AND_HALF_TYPES(x.type(), "rectify", ([&] {
    data_t* to = out.mutable_data<data_t>(x.place());
    for (int64_t i = 0; i < x.size(); ++i) to[i] = gate.data<data_t>()[i] > 0 ? x.data<data_t>()[i] : data_t(0);
  }));
  return {out};
}
Tensors Rectify(const Tensor& x) { return Gated(x, x); }

PD_BUILD_OP(rectify).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Rectify));
PD_BUILD_GRAD_OP(rectify).Inputs({Grad("Out"), "Out"}).Outputs({Grad("X")}).SetKernelFn(PD_KERNEL(Gated));

void Cube(const Tensor& x, Tensor* out) { *out = x * x * x; }
Tensors CubeGrad(const Tensor& x, const Tensor& up) { return {3 * x * x * up}; }
Tensors CubeGradGrad(const Tensor& x, const Tensor& up, const Tensor& outer) {
  return {6 * x * up * outer, 3 * x * x * outer};
}

PD_BUILD_OP(cube).Inputs({"X"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Cube));
PD_BUILD_GRAD_OP(cube).Inputs({"X", Grad("Out")}).Outputs({Grad("X")}).SetKernelFn(PD_KERNEL(CubeGrad));
PD_BUILD_DOUBLE_GRAD_OP(cube)
    .Inputs({"X", Grad("Out"), Grad(Grad("X"))})
    .Outputs({Grad("X"), Grad(Grad("Out"))})
    .SetKernelFn(PD_KERNEL(CubeGradGrad));

Tensors Affine(const Tensor& x, const Tensor& weight, const paddle::optional<Tensor>& bias) {
  const Tensor product = paddle::experimental::matmul(x, weight);
  return {bias ? paddle::add(product, *bias) : product};
}
Tensors AffineGrad(const Tensor& x, const Tensor& weight, const paddle::optional<Tensor>& bias, const Tensor& up) {
  return {paddle::matmul(up, weight, false, true), paddle::matmul(x, up, true, false),
          bias ? paddle::sum(up, {0}) : Tensor()};
}
std::vector<Shape> AffineShape(const Shape& x, const Shape& weight) {
  PD_CHECK(x.size() == 2, "x must be a matrix, but its rank is ", x.size());
  return {{x[0], weight[1]}};
}
std::vector<DataType> FirstType(DataType x) { return {x}; }

PD_BUILD_OP(dense)
    .Inputs({"X", "Weight", paddle::Optional("Bias")})
    .Outputs({"Out"})
    .SetKernelFn(PD_KERNEL(Affine))
    .SetInferShapeFn(PD_INFER_SHAPE(AffineShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(FirstType));
PD_BUILD_GRAD_OP(dense)
    .Inputs({"X", "Weight", paddle::Optional("Bias"), Grad("Out")})
    .Outputs({Grad("X"), Grad("Weight"), Grad(paddle::Optional("Bias"))})
    .SetKernelFn(PD_KERNEL(AffineGrad));

Tensors Join(const Tensors& parts, int64_t axis) { return {paddle::concat(parts, axis)}; }
Tensors JoinGrad(const Tensors& parts, const Tensor& up, int64_t axis) {
  Shape sizes;
  for (const Tensor& part : parts) sizes.push_back(part.shape()[axis]);
  return paddle::split(up, sizes, axis);
}
std::vector<Shape> JoinShape(const std::vector<Shape>& parts, int64_t axis) {
  Shape shape = parts[0];
  shape[axis] = -1;
  return {shape};
}
std::vector<DataType> JoinType(const std::vector<DataType>& parts) { return {parts[0]}; }

PD_BUILD_OP(join)
    .Inputs({Vec("Parts")})
    .Outputs({"Out"})
    .Attrs({"axis: int64_t"})
    .SetKernelFn(PD_KERNEL(Join))
    .SetInferShapeFn(PD_INFER_SHAPE(JoinShape))
    .SetInferDtypeFn(PD_INFER_DTYPE(JoinType));
PD_BUILD_GRAD_OP(join)
    .Inputs({Vec("Parts"), Grad("Out")})
    .Outputs({Grad(Vec("Parts"))})
    .Attrs({"axis: int64_t"})
    .SetKernelFn(PD_KERNEL(JoinGrad));

Tensors Mirror(const Tensor& z) {
  Tensor out = paddle::empty_like(z);
  PD_DISPATCH_COMPLEX_TYPES(z.dtype(), "mirror", ([&] {
    for (int64_t i = 0; i < z.numel(); ++i) out.data<data_t>()[i] = conj(z.data<data_t>()[i]);
  }));
  return {out};
}

PD_BUILD_OP(mirror).Inputs({"Z"}).Outputs({"Out"}).SetKernelFn(PD_KERNEL(Mirror));
PD_BUILD_GRAD_OP(mirror).Inputs({Grad("Out")}).Outputs({Grad("Z")}).SetKernelFn(PD_KERNEL(Mirror));

void Twice(Tensor& x) {
  for (int64_t i = 0; i < x.numel(); ++i) x.data<float>()[i] *= 2;
}

PD_BUILD_OP(twice).Inputs({"X"}).Outputs({"Out"}).SetInplaceMap({{"X", "Out"}}).SetKernelFn(PD_KERNEL(Twice));
PD_BUILD_GRAD_OP(twice)
    .Inputs({Grad("Out")})
    .Outputs({Grad("X")})
    .SetInplaceMap({{Grad("Out"), Grad("X")}})
    .SetKernelFn(PD_KERNEL(Twice));

Tensors Weigh(const Tensor& x, bool negate, double factor, const std::vector<int64_t>& offsets,
              const std::vector<std::string>& words) {
  return {paddle::scale(x, negate ? -factor : factor, offsets.back() + int64_t(words.back().size()))};
}

PD_BUILD_OP(weigh)
    .Inputs({"X"})
    .Outputs({"Out"})
    .Attrs({"negate: bool", "factor: double", "offsets: std::vector<int64_t>", "words: std::vector<std::string>"})
    .SetKernelFn(PD_KERNEL(Weigh));

// Every float goes through float16 and back, so the header's conversion can be compared with NumPy's.
Tensors Halve(const Tensor& x) {
  Tensor out = paddle::empty_like(x);
  for (int64_t i = 0; i < x.numel(); ++i) out.data<float>()[i] = paddle::float16(x.data<float>()[i]);
  return {out, x};
}

PD_BUILD_OP(halve).Inputs({"X"}).Outputs({"Out", "Same"}).SetKernelFn(PD_KERNEL(Halve));

// What it allocates and keeps depends on the values, so no two calls need go alike.
Tensors Positives(const Tensor& x) {
  static Tensor kept;
  const float* values = x.data<float>();
  const int64_t count = std::count_if(values, values + x.numel(), [](float value) { return value > 0; });
  PD_CHECK(count > 0, "nothing is positive");
  Tensor out = paddle::empty({count}, x.dtype(), x.place()), earlier = paddle::empty({1}, x.dtype(), x.place());
  std::copy_if(values, values + x.numel(), out.data<float>(), [](float value) { return value > 0; });
  *earlier.data<float>() = kept.initialized() ? *kept.data<float>() : 0;
  if (values[0] > 100) kept = x;
  return {out, earlier};
}

PD_BUILD_OP(positives).Inputs({"X"}).Outputs({"Out", "Earlier"}).SetKernelFn(PD_KERNEL(Positives));
