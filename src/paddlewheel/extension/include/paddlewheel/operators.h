// Registering operators, and the two functions through which the host finds and calls them.
#pragma once

#include <deque>
#include <tuple>
#include <utility>

#include "paddlewheel/messages.h"

namespace paddle {

inline std::string Grad(const std::string& name) { return name + "@GRAD"; }
inline std::string Vec(const std::string& name) { return name + "@VECTOR"; }
inline std::string Optional(const std::string& name) { return name + "@OPTIONAL"; }
inline std::string New(const std::string& name) { return name + "@NEW"; }

namespace detail {

// It replies with what the function returned, what it left in `Tensor*` parameters, and its `Tensor&` ones.
using Function = void (*)(const std::vector<Value>& arguments, Writer& reply);

// What stands behind one parameter during a call.
template <typename Parameter>
struct Slot {
  static constexpr bool is_output = false;
  static constexpr bool is_changeable = std::is_lvalue_reference_v<Parameter> && !std::is_const_v<std::remove_reference_t<Parameter>>;
  std::decay_t<Parameter> value{};
  auto& pass() { return value; }
};

template <>
struct Slot<Tensor*> {
  static constexpr bool is_output = true, is_changeable = false;
  Tensor value;
  Tensor* pass() { return &value; }
};

template <bool is_kernel, typename Result, typename... Parameters>
void invoke(Result (*function)(Parameters...), const std::vector<Value>& arguments, Writer& reply) {
  constexpr size_t outputs = (size_t{Slot<Parameters>::is_output} + ... + 0), inputs = sizeof...(Parameters) - outputs;
  // A function for shapes or types may leave out the attributes.
  PD_CHECK(is_kernel ? arguments.size() == inputs : arguments.size() >= inputs, "The C++ function takes ", inputs,
           " arguments, but Inputs and Attrs declare ", arguments.size(), ".");
  std::tuple<Slot<Parameters>...> all;
  std::apply(
      [&](auto&... slots) {
        [[maybe_unused]] size_t next = 0;
        ((slots.is_output ? void() : arguments[next++].get(slots.value)), ...);
        reply.open_list(3);
        if constexpr (std::is_void_v<Result>) {
          function(slots.pass()...);
          reply.open_list(0);
        } else {
          reply.put(function(slots.pass()...));
        }
        reply.open_list(outputs);
        ((slots.is_output ? reply.put(slots.value) : void()), ...);
        reply.open_list((size_t{Slot<Parameters>::is_changeable} + ... + 0));
        ((slots.is_changeable ? reply.put(slots.value) : void()), ...);
      },
      all);
}

template <bool is_kernel, auto function>
void adapted(const std::vector<Value>& arguments, Writer& reply) {
  invoke<is_kernel>(function, arguments, reply);
}

using Names = std::vector<std::string>;

struct Operator {
  std::string name;
  int order;  // 0 for the operator itself, 1 for its gradient, and 2 for the gradient of that.
  Names inputs, outputs, attributes, changed, changed_into;
  Function functions[3] = {};  // The kernel, and the functions for shapes and for types.
};

PW_OWN std::deque<Operator>& operators() {
  static std::deque<Operator> own;
  return own;
}

PW_OWN Writer& last_reply() {
  thread_local Writer own;
  return own;
}

inline void describe(Writer& reply) {
  reply.open_list(operators().size());
  for (const Operator& each : operators()) {
    reply.put_list(each.name, each.order, each.inputs, each.outputs, each.attributes, each.changed, each.changed_into,
                   bool(each.functions[0]), bool(each.functions[1]), bool(each.functions[2]));
  }
}

}  // namespace detail

class OpMetaInfoBuilder {
 public:
  OpMetaInfoBuilder(const char* name, int order) : op_(&detail::operators().emplace_back()) {
    op_->name = name;
    op_->order = order;
  }

  OpMetaInfoBuilder& Inputs(const detail::Names& names) { return op_->inputs = names, *this; }
  OpMetaInfoBuilder& Outputs(const detail::Names& names) { return op_->outputs = names, *this; }
  OpMetaInfoBuilder& Attrs(const detail::Names& names) { return op_->attributes = names, *this; }
  OpMetaInfoBuilder& SetInplaceMap(std::initializer_list<std::pair<std::string, std::string>> pairs) {
    for (const auto& [input, output] : pairs) {
      op_->changed.push_back(input);
      op_->changed_into.push_back(output);
    }
    return *this;
  }
  OpMetaInfoBuilder& SetKernelFn(detail::Function function) { return op_->functions[0] = function, *this; }
  OpMetaInfoBuilder& SetInferShapeFn(detail::Function function) { return op_->functions[1] = function, *this; }
  OpMetaInfoBuilder& SetInferDtypeFn(detail::Function function) { return op_->functions[2] = function, *this; }

 private:
  detail::Operator* op_;
};

}  // namespace paddle

#define PD_KERNEL(...) (&::paddle::detail::adapted<true, &__VA_ARGS__>)
#define PD_INFER_SHAPE(...) (&::paddle::detail::adapted<false, &__VA_ARGS__>)
#define PD_INFER_DTYPE(...) PD_INFER_SHAPE(__VA_ARGS__)

#define PW_BUILD(name, order) \
  [[maybe_unused]] static ::paddle::OpMetaInfoBuilder pw_##order##_##name = ::paddle::OpMetaInfoBuilder(#name, order)
#define PD_BUILD_OP(name) PW_BUILD(name, 0)
#define PD_BUILD_GRAD_OP(name) PW_BUILD(name, 1)
#define PD_BUILD_DOUBLE_GRAD_OP(name) PW_BUILD(name, 2)

#define PW_EXPORTED extern "C" __attribute__((used, visibility("default"))) inline

PW_EXPORTED int64_t pw_connect(PwHost host) {
  paddle::detail::connection().host = host;
  return PW_INTERFACE_VERSION;
}

// Function 3 * n + k is function k of the operator that was described in position n.
PW_EXPORTED const int64_t* pw_call(const int64_t* request) {
  using namespace paddle::detail;
  std::vector<int64_t> released;
  released.reserve(16);
  std::vector<int64_t>* const outer = std::exchange(released_in_call(), &released);
  Writer reply;
  try {
    const int64_t number = Value(++request).word;
    const Value arguments(request);
    number < 0 ? describe(reply) : operators().at(number / 3).functions[number % 3](arguments.items, reply);
  } catch (const std::exception& error) {
    reply.restart();
    reply.put(error.what(), PW_ERROR);
  } catch (...) {
    reply.restart();
    reply.put("Something that is no std::exception was thrown.", PW_ERROR);
  }
  Writer& kept = last_reply();
  kept = std::move(reply);
  const int64_t* message = kept.finish();
  released_in_call() = outer;
  return message;
}

PW_EXPORTED const int64_t* pw_repeat(int64_t* messages) {
  using namespace paddle::detail;
  messages[-1] = 0;
  script() = {messages + *messages, messages - 1};
  const int64_t* reply = pw_call(messages);
  const bool same = script().expects(reply);
  script() = {};
  return same ? nullptr : reply;
}
