// Built-in operations. Each runs the Python function of the same name, and so gives the same bits.
#pragma once

#include "paddlewheel/messages.h"

#define PW_CALL(...) ::paddle::detail::ask_host<Tensor>(__func__, __VA_ARGS__)

namespace paddle {

using Tensors = std::vector<Tensor>;

inline Tensor empty(const IntArray& shape, DataType dtype = DataType::FLOAT32, const Place& place = CPUPlace()) {
  return PW_CALL(shape, dtype, place);
}
inline Tensor full(const IntArray& shape, const Scalar& value, DataType dtype = DataType::FLOAT32,
                   const Place& place = CPUPlace()) {
  return PW_CALL(shape, value, dtype, place);
}
inline Tensor zeros(const IntArray& shape, DataType dtype = DataType::FLOAT32, const Place& place = CPUPlace()) {
  return full(shape, 0, dtype, place);
}
inline Tensor ones(const IntArray& shape, DataType dtype = DataType::FLOAT32, const Place& place = CPUPlace()) {
  return full(shape, 1, dtype, place);
}

// An undefined type or place stands for that of `x`.
#define PW_LIKE dtype == DataType::UNDEFINED ? x.dtype() : dtype, place == PlaceType::kUNK ? x.place() : place
inline Tensor empty_like(const Tensor& x, DataType dtype = DataType::UNDEFINED, const Place& place = {}) {
  return empty(x.shape(), PW_LIKE);
}
inline Tensor full_like(const Tensor& x, const Scalar& value, DataType dtype = DataType::UNDEFINED,
                        const Place& place = {}) {
  return full(x.shape(), value, PW_LIKE);
}
#undef PW_LIKE
inline Tensor zeros_like(const Tensor& x, DataType dtype = DataType::UNDEFINED, const Place& place = {}) {
  return full_like(x, 0, dtype, place);
}
inline Tensor ones_like(const Tensor& x, DataType dtype = DataType::UNDEFINED, const Place& place = {}) {
  return full_like(x, 1, dtype, place);
}

#define PW_UNARY(name) \
  inline Tensor name(const Tensor& x) { return PW_CALL(x); }
PW_UNARY(abs) PW_UNARY(acos) PW_UNARY(asin) PW_UNARY(assign) PW_UNARY(atan) PW_UNARY(ceil) PW_UNARY(conj) PW_UNARY(cos)
PW_UNARY(cosh) PW_UNARY(erf) PW_UNARY(exp) PW_UNARY(expm1) PW_UNARY(floor) PW_UNARY(imag) PW_UNARY(log) PW_UNARY(log1p)
PW_UNARY(logical_not) PW_UNARY(real) PW_UNARY(reciprocal) PW_UNARY(relu) PW_UNARY(round) PW_UNARY(rsqrt)
PW_UNARY(sigmoid) PW_UNARY(sign) PW_UNARY(sin) PW_UNARY(sinh) PW_UNARY(sqrt) PW_UNARY(square) PW_UNARY(tan)
PW_UNARY(tanh) PW_UNARY(bitwise_not)
#undef PW_UNARY

#define PW_BINARY(name) \
  inline Tensor name(const Tensor& x, const Tensor& y) { return PW_CALL(x, y); }
PW_BINARY(add) PW_BINARY(subtract) PW_BINARY(multiply) PW_BINARY(divide) PW_BINARY(maximum) PW_BINARY(minimum)
PW_BINARY(remainder) PW_BINARY(floor_divide) PW_BINARY(pow) PW_BINARY(dot) PW_BINARY(bmm) PW_BINARY(gather_nd)
PW_BINARY(equal) PW_BINARY(not_equal) PW_BINARY(less_than) PW_BINARY(less_equal) PW_BINARY(greater_than)
PW_BINARY(greater_equal) PW_BINARY(logical_and) PW_BINARY(logical_or) PW_BINARY(logical_xor) PW_BINARY(bitwise_and)
PW_BINARY(bitwise_or) PW_BINARY(bitwise_xor)
#undef PW_BINARY

// No axes means all of them.
#define PW_REDUCTION(name) \
  inline Tensor name(const Tensor& x, const IntArray& axis = {}, bool keepdim = false) { return PW_CALL(x, axis, keepdim); }
PW_REDUCTION(mean) PW_REDUCTION(max) PW_REDUCTION(min) PW_REDUCTION(prod) PW_REDUCTION(all) PW_REDUCTION(any)
#undef PW_REDUCTION

inline Tensor sum(const Tensor& x, const IntArray& axis = {}, DataType dtype = DataType::UNDEFINED,
                  bool keepdim = false) {
  return PW_CALL(x, axis, dtype, keepdim);
}
inline Tensor matmul(const Tensor& x, const Tensor& y, bool transpose_x = false, bool transpose_y = false) {
  return PW_CALL(x, y, transpose_x, transpose_y);
}
inline Tensor scale(const Tensor& x, const Scalar& scale = 1.0, const Scalar& bias = 0.0, bool bias_after_scale = true) {
  return PW_CALL(x, scale, bias, bias_after_scale);
}
inline Tensor pow(const Tensor& x, const Scalar& y) { return PW_CALL(x, y); }
inline Tensor clip(const Tensor& x, const Scalar& min, const Scalar& max) { return PW_CALL(x, min, max); }
inline Tensor softmax(const Tensor& x, int axis = -1) { return PW_CALL(x, axis); }
inline Tensor where(const Tensor& condition, const Tensor& x, const Tensor& y) { return PW_CALL(condition, x, y); }
inline Tensor cast(const Tensor& x, DataType dtype) { return PW_CALL(x, dtype); }
inline Tensor copy_to(const Tensor& x, const Place& place, bool blocking) { return PW_CALL(x, place, blocking); }
inline Tensor reshape(const Tensor& x, const IntArray& shape) { return PW_CALL(x, shape); }
inline Tensor transpose(const Tensor& x, const IntArray& perm) { return PW_CALL(x, perm); }
inline Tensor squeeze(const Tensor& x, const IntArray& axis = {}) { return PW_CALL(x, axis); }
inline Tensor unsqueeze(const Tensor& x, const IntArray& axis) { return PW_CALL(x, axis); }
inline Tensor expand(const Tensor& x, const IntArray& shape) { return PW_CALL(x, shape); }
inline Tensor tile(const Tensor& x, const IntArray& repeat_times) { return PW_CALL(x, repeat_times); }
inline Tensor flip(const Tensor& x, const IntArray& axis) { return PW_CALL(x, axis); }
inline Tensor flatten(const Tensor& x, int start_axis = 1, int stop_axis = 1) { return PW_CALL(x, start_axis, stop_axis); }
inline Tensor gather(const Tensor& x, const Tensor& index, const Scalar& axis = 0) { return PW_CALL(x, index, axis); }
inline Tensor concat(const Tensors& x, const Scalar& axis = 0) { return PW_CALL(x, axis); }
inline Tensor stack(const Tensors& x, int axis = 0) { return PW_CALL(x, axis); }
inline Tensors split(const Tensor& x, const IntArray& sections, const Scalar& axis) {
  return detail::ask_host<Tensors>("split", x, sections, axis);
}

#define PW_OPERATOR(symbol, name)                                                                              \
  inline Tensor operator symbol(const Tensor& x, const Tensor& y) { return name(x, y); }                       \
  inline Tensor operator symbol(const Tensor& x, const Scalar& y) { return name(x, full({}, y, x.dtype(), x.place())); } \
  inline Tensor operator symbol(const Scalar& x, const Tensor& y) { return name(full({}, x, y.dtype(), y.place()), y); }
PW_OPERATOR(+, add) PW_OPERATOR(-, subtract) PW_OPERATOR(*, multiply) PW_OPERATOR(/, divide)
PW_OPERATOR(<, less_than) PW_OPERATOR(<=, less_equal) PW_OPERATOR(>, greater_than) PW_OPERATOR(>=, greater_equal)
PW_OPERATOR(==, equal) PW_OPERATOR(!=, not_equal)
PW_OPERATOR(&, bitwise_and) PW_OPERATOR(|, bitwise_or) PW_OPERATOR(^, bitwise_xor)
#undef PW_OPERATOR
inline Tensor operator-(const Tensor& x) { return scale(x, -1); }
inline Tensor operator~(const Tensor& x) { return bitwise_not(x); }

// The names that these had at first.
namespace experimental {
using namespace ::paddle;
}

#define PW_METHOD(name) \
  inline Tensor Tensor::name() const { return paddle::name(*this); }
PW_METHOD(abs) PW_METHOD(exp) PW_METHOD(floor) PW_METHOD(log)
#undef PW_METHOD
#define PW_METHOD(name) \
  inline Tensor Tensor::name(const Tensor& y) const { return paddle::name(*this, y); }
PW_METHOD(add) PW_METHOD(subtract) PW_METHOD(multiply) PW_METHOD(divide) PW_METHOD(maximum) PW_METHOD(minimum)
#undef PW_METHOD
inline Tensor Tensor::matmul(const Tensor& y, bool transpose_x, bool transpose_y) const {
  return paddle::matmul(*this, y, transpose_x, transpose_y);
}
inline Tensor Tensor::cast(DataType type) const { return paddle::cast(*this, type); }
inline Tensor Tensor::copy_to(const Place& where, bool blocking) const { return paddle::copy_to(*this, where, blocking); }
inline Tensor Tensor::slice(int64_t begin, int64_t end) const {
  return PW_CALL(*this, IntArray{0}, IntArray{begin}, IntArray{end});
}
inline intptr_t Tensor::current_stream() const { return detail::ask_host<intptr_t>("stream", place()); }

inline void Tensor::provide(DataType type, const Place& where) {
  PD_CHECK(type != DataType::UNDEFINED, "mutable_data needs one of the element types of paddle::DataType.");
  const Place chosen = where == PlaceType::kUNK ? CPUPlace() : where;
  if (!initialized() || dtype() != type || place() != chosen || content_->memory->count < numel()) {
    *content_ = empty(shape(), type, chosen).content();
  }
}

inline void Tensor::copy_(const Tensor& source, const Place& where, bool blocking) {
  reshape(source.shape());
  provide(source.dtype(), where);
  PW_CALL(*this, source, blocking);
}

}  // namespace paddle

#undef PW_CALL
