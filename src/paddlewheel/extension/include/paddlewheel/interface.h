// The C interface between a library of operators and the Python process that is its host. This is version 1.
//
// A library exports three functions:
//   int64_t pw_connect(PwHost host)                       remembers the host and returns the interface's version.
//   const int64_t* pw_call(const int64_t* request)        answers a request.
//   const int64_t* pw_repeat(int64_t* messages)           answers the first message, a request, with the rest as a script:
//     the questions that it is expected to ask, each with its answer, and then the reply. It returns null if all came
//     as expected. Otherwise it asks the host, and returns its reply. messages[-1] counts the answers that it took.
// Each side calls the other with a message of 64-bit words, and gets one back that lasts until the thread's next call.
//
// A message is its length in words, then values. Each value is a tag and its content:
//   NONE | INT n | BOOL n | FLOAT bits | TEXT bytes, padded words | LIST count, values | ERROR as TEXT
//   TENSOR handle, address, type, place, rank, sizes
// The host owns all memory and numbers it with handles. A message from the library ends with a LIST of the handles
// that the library has let go of since its last one.
//
// A request to the library is INT number of a function, then a LIST of arguments. Function -1 describes the operators.
// A request to the host is TEXT name of a function, then a LIST of arguments. A reply is one value.
//
// A library with a PYBIND11_MODULE also exports `const char* pw_bind()`, which returns the Python that it was built for.
// Outside operators, it starts the names in its requests with "bound ", and the host records their gradients.
#pragma once

#include <cstdint>

#define PW_INTERFACE_VERSION 1

enum PwTag : int64_t { PW_NONE, PW_INT, PW_BOOL, PW_FLOAT, PW_TEXT, PW_LIST, PW_ERROR, PW_TENSOR };

extern "C" typedef const int64_t* (*PwHost)(const int64_t* request);
