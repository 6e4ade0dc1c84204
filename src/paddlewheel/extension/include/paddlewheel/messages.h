// Writing and reading the messages that interface.h describes, and calling the host.
#pragma once

#include <algorithm>
#include <type_traits>
#include <utility>

#include "paddlewheel/tensor.h"

namespace paddle {

// A number that keeps its kind.
struct Scalar {
  template <typename T, typename = std::enable_if_t<std::is_convertible_v<T, double>>>
  Scalar(T value) : real(value), whole(std::is_integral_v<T> ? static_cast<int64_t>(value) : 0), is_whole(std::is_integral_v<T>) {}

  template <typename T>
  T to() const {
    return is_whole ? static_cast<T>(whole) : static_cast<T>(real);
  }

  double real;
  int64_t whole;
  bool is_whole;
};

// Sizes or axes, from a vector or a braced list of any integers.
struct IntArray : std::vector<int64_t> {
  IntArray() = default;
  IntArray(std::initializer_list<int64_t> items) : vector(items) {}
  template <typename T>
  IntArray(const std::vector<T>& items) : vector(items.begin(), items.end()) {}

  const std::vector<int64_t>& GetData() const { return *this; }
};

namespace detail {

class Writer {
 public:
  Writer() {
    words_.reserve(64);
    restart();
  }

  template <typename T>
  std::enable_if_t<std::is_arithmetic_v<T>> put(T value) {
    if constexpr (std::is_floating_point_v<T>) {
      words(PW_FLOAT, same_bits<int64_t>(static_cast<double>(value)));
    } else {
      words(std::is_same_v<T, bool> ? PW_BOOL : PW_INT, value);
    }
  }
  void put(const Scalar& value) { value.is_whole ? put(value.whole) : put(value.real); }
  void put(std::nullopt_t) { words(PW_NONE); }
  void put(DataType type) { type == DataType::UNDEFINED ? put(none) : put(static_cast<int>(type)); }
  void put(const Place& place) { put(place.code()); }
  void put(const std::string& text, PwTag tag = PW_TEXT) {
    words(tag, text.size());
    const size_t start = words_.size();
    words_.resize(start + (text.size() + 7) / 8);
    text.copy(reinterpret_cast<char*>(words_.data() + start), text.size());
  }
  void put(const Tensor& tensor) {
    if (!tensor.initialized()) return put(none);
    const Content& content = tensor.content();
    words(PW_TENSOR, content.memory->handle, reinterpret_cast<intptr_t>(tensor.data()), content.type,
          content.place.code(), content.shape.size());
    words_.insert(words_.end(), content.shape.begin(), content.shape.end());
  }
  template <typename T>
  void put(const optional<T>& value) {
    value ? put(*value) : put(none);
  }
  template <typename T>
  void put(const std::vector<T>& items) {
    open_list(items.size());
    for (const T& item : items) put(item);
  }
  template <typename... Items>
  void put_list(const Items&... items) {
    open_list(sizeof...(Items));
    (put(items), ...);
  }
  void open_list(size_t count) { words(PW_LIST, count); }

  void restart() { words_.assign(1, 0); }
  const int64_t* finish() {
    std::lock_guard<std::mutex> guard(connection().lock);
    std::vector<int64_t>& released = connection().released;
    if (std::vector<int64_t>* own = released_in_call()) {
      released.insert(released.end(), own->begin(), own->end());
      own->clear();
    }
    put(released);
    released.clear();
    words_[0] = words_.size();
    return words_.data();
  }

 private:
  template <typename... Words>
  void words(Words... each) {
    (words_.push_back(static_cast<int64_t>(each)), ...);
  }

  std::vector<int64_t> words_;
};

// A value that has been read, before it is known which C++ type it is wanted as.
struct Value {
  explicit Value(const int64_t*& at) : tag(static_cast<PwTag>(*at++)) {
    if (tag == PW_NONE) return;
    word = *at++;
    if (tag == PW_LIST) {
      items.reserve(word);
      for (int64_t i = 0; i < word; ++i) items.emplace_back(at);
    } else if (tag == PW_TEXT || tag == PW_ERROR) {
      text.assign(reinterpret_cast<const char*>(at), word);
      at += (word + 7) / 8;
    } else if (tag == PW_TENSOR) {
      auto content = std::make_shared<Content>();
      content->type = static_cast<DataType>(at[1]);
      content->place = at[2] < 0 ? Place(PlaceType::kCPU) : Place(PlaceType::kGPU, at[2]);
      content->shape.assign(at + 4, at + 4 + at[3]);
      tensor = Tensor(content);
      content->memory = std::make_shared<Memory>(word, reinterpret_cast<void*>(at[0]), tensor.numel());
      at += 4 + at[3];
    }
  }

  template <typename T>
  std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>> get(T& to) const {
    expect(tag == PW_INT || tag == PW_BOOL || (tag == PW_FLOAT && std::is_floating_point_v<T>), "a number");
    if constexpr (std::is_floating_point_v<T>) {
      to = tag == PW_FLOAT ? same_bits<double>(word) : word;
    } else {
      to = static_cast<T>(word);
      PD_CHECK(static_cast<int64_t>(to) == word, "The number ", word, " does not fit its C++ parameter.");
    }
  }
  void get(std::string& to) const {
    expect(tag == PW_TEXT, "a string");
    to = text;
  }
  void get(Tensor& to) const {
    expect(tag == PW_TENSOR || tag == PW_NONE, "a tensor");
    to = tensor;
  }
  template <typename T>
  void get(optional<T>& to) const {
    if (tag != PW_NONE) get(to.emplace());
  }
  template <typename T>
  void get(std::vector<T>& to) const {
    expect(tag == PW_LIST || tag == PW_NONE, "a vector");
    for (const Value& item : items) to.push_back(item.as<T>());
  }
  template <typename T>
  T as() const {
    T value{};
    get(value);
    return value;
  }

  void expect(bool holds, const char* kind) const {
    PD_CHECK(holds, "A C++ parameter is ", kind, ", but Inputs or Attrs declares something else in its position.");
  }

  PwTag tag;
  int64_t word = 0;
  std::string text;
  Tensor tensor;
  std::vector<Value> items;
};

// The exchange that this thread's call is expected to repeat. `next` is null once it has departed from it.
struct Script {
  const int64_t* next = nullptr;
  int64_t* answered = nullptr;

  bool expects(const int64_t* message) const {
    return next && *next == *message && std::equal(message, message + *message, next);
  }
};

PW_OWN Script& script() {
  static thread_local Script current;
  return current;
}

PW_OWN const int64_t* answer_to(const int64_t* question) {
  Script& expected = script();
  if (!expected.expects(question)) {
    expected.next = nullptr;
    return connection().host(question);
  }
  const int64_t* answer = expected.next + *expected.next;
  expected.next = answer + *answer;
  ++*expected.answered;
  return answer;
}

template <typename Result, typename... Arguments>
Result ask_host(const std::string& function, const Arguments&... arguments) {
  PD_CHECK(connection().host, "Tensors can be made only once the library has been loaded, not as globals.");
  Writer request;
  request.put(connection().has_bindings && !released_in_call() ? "bound " + function : function);
  request.put_list(arguments...);
  const int64_t* at = answer_to(request.finish()) + 1;
  const Value reply(at);
  if (reply.tag == PW_ERROR) throw PD_Exception("In paddle::" + function + ": " + reply.text);
  return reply.as<Result>();
}

}  // namespace detail
}  // namespace paddle
