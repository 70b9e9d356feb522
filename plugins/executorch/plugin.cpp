// Runs one method of a .pte file: `forward`, or the option `method`. Its inputs and outputs have no names, and are numbered.
#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>

#include "../protocol.hpp"

// The wheel has these in a library, and no header for them.
namespace executorch::extension::threadpool {
struct ThreadPool {
  bool _unsafe_reset_threadpool(unsigned threads);
};
ThreadPool* get_threadpool();
}  // namespace executorch::extension::threadpool

using namespace executorch::extension;
using executorch::aten::ScalarType;
using executorch::runtime::Error;
using protocol::json;

static const std::map<ScalarType, std::string> DTYPES = {
    {ScalarType::Float, "f32"}, {ScalarType::Half, "f16"},  {ScalarType::BFloat16, "bf16"}, {ScalarType::Double, "f64"},
    {ScalarType::Long, "i64"},  {ScalarType::Int, "i32"},   {ScalarType::Short, "i16"},     {ScalarType::Char, "i8"},
    {ScalarType::Byte, "u8"},   {ScalarType::Bool, "bool"},
};

static void check(Error error, const std::string& what) {
  if (error != Error::Ok) throw std::runtime_error(what + " failed with ExecuTorch's error " + std::to_string(int(error)));
}

template <typename T>
static T checked(executorch::runtime::Result<T> result, const std::string& what) {
  check(result.error(), what);
  return std::move(result.get());
}

static json port(const executorch::runtime::TensorInfo& info, size_t index) {
  std::vector<int64_t> shape(info.sizes().begin(), info.sizes().end());
  return {{"name", std::to_string(index)}, {"dtype", DTYPES.at(info.scalar_type())}, {"shape", shape}};
}

int main() {
  std::unique_ptr<Module> module;
  std::string method;
  std::vector<ScalarType> types;
  std::vector<protocol::Tensor> fed;
  std::vector<TensorPtr> tensors;
  std::vector<executorch::runtime::EValue> inputs;
  auto run = [&] {
    if (!module) throw std::runtime_error("no model is loaded");
    return checked(module->execute(method, inputs), "the pass");
  };

  auto load = [&](const json& request) {
    for (auto& [key, _] : request.at("options").items())
      if (key != "method") throw std::runtime_error("unknown option `" + key + "`; there is only `method`");
    method = request.at("options").value("method", "forward");
    // The pool belongs to the process, and each load has a process of its own.
    threadpool::get_threadpool()->_unsafe_reset_threadpool(request.at("threads"));
    json reply = {{"inputs", json::array()}, {"outputs", json::array()}};
    reply["ns"] = protocol::nanoseconds([&] {
      module = std::make_unique<Module>(request.at("path").get<std::string>());
      check(module->load_method(method), "loading `" + method + "`");
    });
    auto meta = checked(module->method_meta(method), "reading the method");
    for (size_t i = 0; i < meta.num_inputs(); i++) {
      auto info = checked(meta.input_tensor_meta(i), "reading an input");
      types.push_back(info.scalar_type());
      reply["inputs"].push_back(port(info, i));
    }
    for (size_t i = 0; i < meta.num_outputs(); i++)
      reply["outputs"].push_back(port(checked(meta.output_tensor_meta(i), "reading an output"), i));
    if (meta.num_backends() == 0)
      reply["note"] = "It was exported with no partitioner, so it runs on plain kernels, often tens of times slower. "
                      "Export it with XnnpackPartitioner.";
    return reply;
  };
  auto feed = [&](const json& request) {
    inputs.clear(), tensors.clear();
    fed = protocol::read(request.at("path"));
    for (size_t i = 0; i < fed.size(); i++) {
      tensors.push_back(from_blob(fed[i].bytes.data(), {fed[i].shape.begin(), fed[i].shape.end()}, types.at(i)));
      inputs.emplace_back(*tensors.back());
    }
    return json::object();
  };
  auto pass = [&](const json& request) {
    std::vector<int64_t> ns(request.at("count").get<size_t>());
    for (int64_t& one : ns) one = protocol::nanoseconds(run);
    return json{{"ns", ns}};
  };
  auto outputs = [&](const json& request) {
    std::vector<protocol::Tensor> given;
    for (auto& value : run()) {
      const auto& tensor = value.toTensor();
      const char* bytes = static_cast<const char*>(tensor.const_data_ptr());
      given.push_back({std::to_string(given.size()), DTYPES.at(tensor.scalar_type()),
                       {tensor.sizes().begin(), tensor.sizes().end()}, {bytes, bytes + tensor.nbytes()}});
    }
    protocol::write(request.at("path"), given);
    return json::object();
  };
  auto hello = [](const json&) { return json{{"runtime", "executorch"}, {"version", VERSION}}; };
  return protocol::serve({{"hello", hello}, {"load", load}, {"feed", feed}, {"pass", pass}, {"outputs", outputs}});
}
