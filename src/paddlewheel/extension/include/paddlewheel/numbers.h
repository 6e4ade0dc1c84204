// The element types that C++ lacks. Each has the memory layout of a tensor's element.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <ostream>

#ifdef __CUDACC__
#define PW_ANYWHERE __host__ __device__
#else
#define PW_ANYWHERE
#endif

namespace paddle {
namespace detail {

template <typename To, typename From>
PW_ANYWHERE To same_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Drops the lowest bits, rounding to the nearest and halves to even.
PW_ANYWHERE inline uint32_t rounded_shift(uint32_t bits, int count) {
  return (bits + (1u << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

struct HalfFormat {
  PW_ANYWHERE static uint16_t narrow(float value) {
    const uint32_t bits = same_bits<uint32_t>(value), sign = bits >> 16 & 0x8000;
    const float size = fabsf(value);
    if (size != size) return sign | 0x7e00;
    if (size >= 65520.0f) return sign | 0x7c00;
    if (size < 0x1p-14f) return sign | static_cast<uint32_t>(rintf(size * 0x1p24f));
    return sign | rounded_shift((bits & 0x7fffffff) - (112u << 23), 13);
  }
  PW_ANYWHERE static float widen(uint16_t bits) {
    const uint32_t rest = bits & 0x7fff;
    const float size = rest < 0x400 ? rest * 0x1p-24f : same_bits<float>((rest << 13) + ((rest < 0x7c00 ? 112u : 224u) << 23));
    return bits & 0x8000 ? -size : size;
  }
};

struct BrainFormat {
  PW_ANYWHERE static uint16_t narrow(float value) {
    return value != value ? 0x7fc0 : rounded_shift(same_bits<uint32_t>(value), 16);
  }
  PW_ANYWHERE static float widen(uint16_t bits) { return same_bits<float>(static_cast<uint32_t>(bits) << 16); }
};

// A 16-bit float. It computes as a float, and rounds when it is stored.
template <typename Format>
struct Short {
  uint16_t x;

  Short() = default;
  PW_ANYWHERE Short(float value) : x(Format::narrow(value)) {}
  PW_ANYWHERE operator float() const { return Format::widen(x); }
  PW_ANYWHERE Short& operator+=(float other) { return *this = *this + other; }
  PW_ANYWHERE Short& operator-=(float other) { return *this = *this - other; }
  PW_ANYWHERE Short& operator*=(float other) { return *this = *this * other; }
  PW_ANYWHERE Short& operator/=(float other) { return *this = *this / other; }
};

}  // namespace detail

using float16 = detail::Short<detail::HalfFormat>;
using bfloat16 = detail::Short<detail::BrainFormat>;

template <typename T>
struct complex {
  using value_type = T;
  T real, imag;

  complex() = default;
  PW_ANYWHERE complex(T re, T im = 0) : real(re), imag(im) {}
  template <typename Other>
  PW_ANYWHERE explicit complex(complex<Other> z) : real(z.real), imag(z.imag) {}
  PW_ANYWHERE explicit operator T() const { return real; }

  PW_ANYWHERE friend complex operator-(complex z) { return {-z.real, -z.imag}; }
  PW_ANYWHERE friend complex operator+(complex a, complex b) { return {a.real + b.real, a.imag + b.imag}; }
  PW_ANYWHERE friend complex operator-(complex a, complex b) { return {a.real - b.real, a.imag - b.imag}; }
  PW_ANYWHERE friend complex operator*(complex a, complex b) {
    return {a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real};
  }
  PW_ANYWHERE friend complex operator/(complex a, complex b) {
    const T size = abs(b);
    const complex turned = a * complex(b.real / size, -b.imag / size);
    return {turned.real / size, turned.imag / size};
  }
  PW_ANYWHERE complex& operator+=(complex other) { return *this = *this + other; }
  PW_ANYWHERE complex& operator-=(complex other) { return *this = *this - other; }
  PW_ANYWHERE complex& operator*=(complex other) { return *this = *this * other; }
  PW_ANYWHERE complex& operator/=(complex other) { return *this = *this / other; }
  PW_ANYWHERE friend bool operator==(complex a, complex b) { return a.real == b.real && a.imag == b.imag; }
  PW_ANYWHERE friend bool operator!=(complex a, complex b) { return !(a == b); }
  PW_ANYWHERE friend complex conj(complex z) { return {z.real, -z.imag}; }
  PW_ANYWHERE friend T abs(complex z) { return hypot(z.real, z.imag); }
  friend std::ostream& operator<<(std::ostream& out, complex z) { return out << '(' << z.real << ',' << z.imag << ')'; }
};

using complex64 = complex<float>;
using complex128 = complex<double>;

}  // namespace paddle
