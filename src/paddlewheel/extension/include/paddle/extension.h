// Everything that a custom operator needs. It links against nothing, and depends on Python only for PYBIND11_MODULE.
#pragma once

// Operators written for Paddle count on these coming along.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <numeric>

#include "paddlewheel/functions.h"
#include "paddlewheel/operators.h"

#ifdef PW_PYTHON_ABI
#include "paddlewheel/bindings.h"
#endif

// Later releases spell many names with `phi`.
namespace phi {
using paddle::AllocationType;
using paddle::CPUPlace;
using paddle::DataType;
using paddle::GPUPlace;
using paddle::IntArray;
using paddle::Place;
using paddle::Scalar;
using paddle::SizeOf;
namespace dtype {
using paddle::bfloat16;
using paddle::complex;
using paddle::float16;
}  // namespace dtype
}  // namespace phi

namespace paddle {
namespace platform = phi::dtype;
}
