// PD_CHECK and PD_THROW. What they throw reaches Python as an OSError.
#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace paddle {

struct PD_Exception : std::runtime_error {
  using std::runtime_error::runtime_error;
};

namespace detail {
template <typename... Parts>
[[noreturn]] void fail(const char* file, int line, const char* fallback, const Parts&... parts) {
  std::ostringstream text;
  if constexpr (sizeof...(Parts) == 0) {
    text << fallback;
  } else {
    (text << ... << parts);
  }
  text << "\n  [" << file << ':' << line << ']';
  throw PD_Exception(text.str());
}
}  // namespace detail
}  // namespace paddle

#define PD_THROW(...) ::paddle::detail::fail(__FILE__, __LINE__, "An error occurred.", ##__VA_ARGS__)

#define PD_CHECK(condition, ...)                                                                           \
  do {                                                                                                     \
    if (!(condition))                                                                                      \
      ::paddle::detail::fail(__FILE__, __LINE__, "Expected " #condition ", but it is false.", ##__VA_ARGS__); \
  } while (false)
