// Element types, the macros that dispatch on them, and places.
#pragma once

#include <optional>

#include "paddlewheel/errors.h"
#include "paddlewheel/numbers.h"

// The number is the one that Paddle's files use.
#define PW_EACH_TYPE(EACH)                        \
  EACH(BOOL, 0, bool, "bool")                     \
  EACH(INT16, 1, int16_t, "int16")                \
  EACH(INT32, 2, int32_t, "int32")                \
  EACH(INT64, 3, int64_t, "int64")                \
  EACH(FLOAT16, 4, float16, "float16")            \
  EACH(FLOAT32, 5, float, "float32")              \
  EACH(FLOAT64, 6, double, "float64")             \
  EACH(UINT8, 20, uint8_t, "uint8")               \
  EACH(INT8, 21, int8_t, "int8")                  \
  EACH(BFLOAT16, 22, bfloat16, "bfloat16")        \
  EACH(COMPLEX64, 23, complex64, "complex64")     \
  EACH(COMPLEX128, 24, complex128, "complex128")

namespace paddle {

#define PW_EACH(NAME, code, T, label) NAME = code,
enum class DataType { UNDEFINED = -1, PW_EACH_TYPE(PW_EACH) };
#undef PW_EACH

namespace detail {
template <typename T>
inline constexpr DataType type_of = DataType::UNDEFINED;
#define PW_EACH(NAME, code, T, label) \
  template <>                         \
  inline constexpr DataType type_of<T> = DataType::NAME;
PW_EACH_TYPE(PW_EACH)
#undef PW_EACH
}  // namespace detail

inline size_t SizeOf(DataType type) {
#define PW_EACH(NAME, code, T, label) type == DataType::NAME ? sizeof(T) :
  return PW_EACH_TYPE(PW_EACH) 0;
#undef PW_EACH
}

inline std::string ToString(DataType type) {
#define PW_EACH(NAME, code, T, label) type == DataType::NAME ? label :
  return PW_EACH_TYPE(PW_EACH) "undefined";
#undef PW_EACH
}

inline std::ostream& operator<<(std::ostream& out, DataType type) { return out << ToString(type); }

enum class PlaceType { kUNK = -1, kCPU, kGPU };
enum class AllocationType { UNDEFINED = -1, CPU, GPU };

class Place {
 public:
  // A GPU's number of -1 stands for the current one.
  Place(PlaceType type = PlaceType::kUNK, int device = -1) : type_(type), device_(device) {}
  explicit Place(AllocationType type, int device = -1) : Place(static_cast<PlaceType>(type), device) {}

  AllocationType GetType() const { return static_cast<AllocationType>(type_); }
  int GetDeviceId() const { return device_ < 0 ? 0 : device_; }
  std::string DebugString() const { return type_ == PlaceType::kGPU ? "gpu:" + std::to_string(GetDeviceId()) : "cpu"; }
  // As the C interface has it: -2 for the CPU, and otherwise the GPU's number.
  int code() const { return type_ == PlaceType::kGPU ? device_ : -2; }

  friend bool operator==(const Place& a, const Place& b) {
    return a.type_ == b.type_ && (a.device_ < 0 || b.device_ < 0 || a.code() == b.code());
  }
  friend bool operator!=(const Place& a, const Place& b) { return !(a == b); }
  friend std::ostream& operator<<(std::ostream& out, const Place& place) { return out << place.DebugString(); }

 private:
  PlaceType type_;
  int device_;
};

struct CPUPlace : Place {
  CPUPlace() : Place(PlaceType::kCPU) {}
};

struct GPUPlace : Place {
  explicit GPUPlace(int device = -1) : Place(PlaceType::kGPU, device) {}
};

inline GPUPlace DefaultGPUPlace() { return GPUPlace(); }

template <typename T>
struct optional : std::optional<T> {
  using std::optional<T>::optional;

  bool is_initialized() const { return this->has_value(); }
  T& get() { return this->value(); }
  const T& get() const { return this->value(); }
  T* get_ptr() { return *this ? &**this : nullptr; }
  const T* get_ptr() const { return *this ? &**this : nullptr; }
};

inline constexpr std::nullopt_t none = std::nullopt;

}  // namespace paddle

// Each macro calls its last argument, a lambda, in which `data_t` is the C++ type of the elements.
#define PW_CASE(NAME, T, ...)        \
  case ::paddle::DataType::NAME: {   \
    using data_t [[maybe_unused]] = T; \
    __VA_ARGS__();                   \
    break;                           \
  }
#define PW_FLOATING(...) PW_CASE(FLOAT32, float, __VA_ARGS__) PW_CASE(FLOAT64, double, __VA_ARGS__)
#define PW_HALF(...) PW_CASE(FLOAT16, ::paddle::float16, __VA_ARGS__)
#define PW_COMPLEX(...) \
  PW_CASE(COMPLEX64, ::paddle::complex64, __VA_ARGS__) PW_CASE(COMPLEX128, ::paddle::complex128, __VA_ARGS__)
#define PW_INTEGRAL(...)                                                                                     \
  PW_CASE(INT8, int8_t, __VA_ARGS__) PW_CASE(UINT8, uint8_t, __VA_ARGS__) PW_CASE(INT16, int16_t, __VA_ARGS__) \
  PW_CASE(INT32, int32_t, __VA_ARGS__) PW_CASE(INT64, int64_t, __VA_ARGS__)
#define PW_SWITCH(type, name, ...)                                                       \
  [&] {                                                                                  \
    const ::paddle::DataType pw_type = type;                                             \
    switch (pw_type) {                                                                   \
      __VA_ARGS__                                                                        \
      default:                                                                           \
        PD_THROW("function ", #name, " is not implemented for data type `", pw_type, "`"); \
    }                                                                                    \
  }()

#define PD_DISPATCH_FLOATING_TYPES(type, name, ...) PW_SWITCH(type, name, PW_FLOATING(__VA_ARGS__))
#define PD_DISPATCH_INTEGRAL_TYPES(type, name, ...) PW_SWITCH(type, name, PW_INTEGRAL(__VA_ARGS__))
#define PD_DISPATCH_COMPLEX_TYPES(type, name, ...) PW_SWITCH(type, name, PW_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_HALF_TYPES(type, name, ...) \
  PW_SWITCH(type, name, PW_FLOATING(__VA_ARGS__) PW_HALF(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_TYPES(type, name, ...) \
  PW_SWITCH(type, name, PW_FLOATING(__VA_ARGS__) PW_INTEGRAL(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_COMPLEX_TYPES(type, name, ...) \
  PW_SWITCH(type, name, PW_FLOATING(__VA_ARGS__) PW_COMPLEX(__VA_ARGS__))
#define PD_DISPATCH_FLOATING_AND_INTEGRAL_AND_COMPLEX_TYPES(type, name, ...) \
  PW_SWITCH(type, name, PW_FLOATING(__VA_ARGS__) PW_INTEGRAL(__VA_ARGS__) PW_COMPLEX(__VA_ARGS__))
