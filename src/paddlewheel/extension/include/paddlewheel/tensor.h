// The tensor that kernels see: a row-major array in the host's memory.
#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "paddlewheel/interface.h"
#include "paddlewheel/types.h"

#if defined(PADDLE_WITH_CUDA) || defined(__CUDACC__)
#include <cuda_runtime.h>
#endif

// Each library has its own state, although the header defines it in all of them.
#define PW_OWN __attribute__((visibility("hidden"))) inline

namespace paddle {
namespace detail {

struct Connection {
  PwHost host = nullptr;
  bool has_bindings = false;
  std::mutex lock;
  std::vector<int64_t> released;
};

// Never destroyed, since a static tensor may outlive it.
PW_OWN Connection& connection() {
  static Connection* own = new Connection;
  return *own;
}

// What a call lets go of travels in its own messages: another thread's could reach the host before its results do.
PW_OWN std::vector<int64_t>*& released_in_call() {
  static thread_local std::vector<int64_t>* handles = nullptr;
  return handles;
}

struct Memory {
  int64_t handle;
  void* address;
  int64_t count;

  Memory(int64_t handle, void* address, int64_t count) : handle(handle), address(address), count(count) {}
  Memory(const Memory&) = delete;
  ~Memory() {
    if (released_in_call()) {
      released_in_call()->push_back(handle);
      return;
    }
    std::lock_guard<std::mutex> guard(connection().lock);
    connection().released.push_back(handle);
  }
};

struct Content {
  std::vector<int64_t> shape;
  DataType type = DataType::FLOAT32;
  Place place;
  std::shared_ptr<Memory> memory;
};

}  // namespace detail

// Copies share their content. Until it has been given memory, a tensor has only a shape and a place.
class Tensor {
 public:
  Tensor() = default;
  explicit Tensor(std::shared_ptr<detail::Content> content) : content_(std::move(content)) {}
  explicit Tensor(const Place& place, const std::vector<int64_t>& shape = {}) {
    reshape(shape);
    content_->place = place;
  }

  bool defined() const { return content_ != nullptr; }
  bool initialized() const { return defined() && content_->memory; }
  bool is_initialized() const { return initialized(); }
  bool is_dense_tensor() const { return true; }
  bool is_contiguous() const { return true; }
  void reset() { content_.reset(); }

  std::vector<int64_t> shape() const { return content().shape; }
  std::vector<int64_t> dims() const { return shape(); }
  int64_t numel() const {
    int64_t count = 1;
    for (int64_t size : content().shape) count *= size;
    return count;
  }
  int64_t size() const { return numel(); }
  DataType dtype() const { return content().type; }
  DataType type() const { return dtype(); }
  const Place& place() const { return content().place; }
  bool is_cpu() const { return place() == PlaceType::kCPU; }
  bool is_gpu() const { return place() == PlaceType::kGPU; }
  bool is_gpu_pinned() const { return false; }
  bool is_xpu() const { return false; }
  bool is_custom_device() const { return false; }

  // Changes only the shape. `mutable_data` then provides memory if there is too little.
  void reshape(const std::vector<int64_t>& shape) {
    if (!content_) content_ = std::make_shared<detail::Content>();
    content_->shape = shape;
  }

  void* data() { return address(); }
  const void* data() const { return address(); }
  template <typename T>
  T* data() {
    return static_cast<T*>(address(detail::type_of<std::remove_const_t<T>>));
  }
  template <typename T>
  const T* data() const {
    return static_cast<const T*>(address(detail::type_of<std::remove_const_t<T>>));
  }
  template <typename T>
  T* mutable_data(const Place& where) {
    provide(detail::type_of<T>, where);
    return data<T>();
  }
  template <typename T>
  T* mutable_data() {
    return mutable_data<T>(place());
  }

  Tensor abs() const;
  Tensor exp() const;
  Tensor floor() const;
  Tensor log() const;
  Tensor add(const Tensor& y) const;
  Tensor subtract(const Tensor& y) const;
  Tensor multiply(const Tensor& y) const;
  Tensor divide(const Tensor& y) const;
  Tensor maximum(const Tensor& y) const;
  Tensor minimum(const Tensor& y) const;
  Tensor matmul(const Tensor& y, bool transpose_x = false, bool transpose_y = false) const;
  Tensor cast(DataType type) const;
  Tensor slice(int64_t begin, int64_t end) const;
  Tensor contiguous() const { return *this; }
  Tensor copy_to(const Place& where, bool blocking) const;
  template <typename T>
  Tensor copy_to(const Place& where) const {
    return copy_to(where, true);
  }
  void copy_(const Tensor& source, const Place& where, bool blocking);
#if defined(PADDLE_WITH_CUDA) || defined(__CUDACC__)
  cudaStream_t stream() const { return reinterpret_cast<cudaStream_t>(current_stream()); }
#endif

  const detail::Content& content() const {
    PD_CHECK(defined(), "This tensor is undefined: it has been given neither a shape nor a value.");
    return *content_;
  }

 private:
  void* address(DataType wanted = DataType::UNDEFINED) const {
    PD_CHECK(initialized() && content_->memory->count >= numel(),
             "This tensor has no memory for its shape. Make it with paddle::empty, or call mutable_data.");
    PD_CHECK(wanted == DataType::UNDEFINED || wanted == dtype(), "A tensor of ", dtype(), " was read as ", wanted, ".");
    return content_->memory->address;
  }
  void provide(DataType type, const Place& where);
  intptr_t current_stream() const;

  std::shared_ptr<detail::Content> content_;
};

}  // namespace paddle
