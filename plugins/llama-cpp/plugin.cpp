// Runs GGUF files with llama.cpp, which keeps its own cache. Its one option is `gpu_layers`.
#include <llama.h>
#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include <algorithm>
#include <cstdlib>

#include "../protocol.hpp"

using protocol::json;

namespace {

// llama.cpp's own size for a batch. The first context has this much room.
constexpr uint32_t BATCH = 512;

llama_model* model;
llama_context* context;
int threads;

// Those that the library was built with, in its own words.
std::vector<std::string> features() {
  auto* cpu = ggml_backend_reg_by_name("CPU");
  auto list = cpu ? (ggml_backend_get_features_t)ggml_backend_reg_get_proc_address(cpu, "ggml_backend_get_features") : nullptr;
  std::vector<std::string> names;
  for (auto* one = list ? list(cpu) : nullptr; one && one->name; ++one) names.push_back(one->name);
  return names;
}

// Those of this processor that make quantized weights fast.
std::vector<std::pair<std::string, bool>> offered() {
#if defined(__x86_64__)
  return {{"AVX2", __builtin_cpu_supports("avx2")},
          {"FMA", __builtin_cpu_supports("fma")},
          {"AVX512", __builtin_cpu_supports("avx512f")},
          {"AVX512_VNNI", __builtin_cpu_supports("avx512vnni")}};
#elif defined(__aarch64__) && defined(__linux__)
  return {{"DOTPROD", getauxval(AT_HWCAP) & HWCAP_ASIMDDP}, {"MATMUL_INT8", getauxval(AT_HWCAP2) & HWCAP2_I8MM}};
#else
  return {};
#endif
}

std::string joined(const std::vector<std::string>& names) {
  std::string all;
  for (const std::string& name : names) all += (all.empty() ? "" : " ") + name;
  return all;
}

json hello(const json&) {
  std::string version = std::string("ggml ") + ggml_version() + " (" + joined(features()) + ")";
  return {{"runtime", "llama.cpp"}, {"version", version}, {"decodes", true}};
}

const llama_vocab* vocab() {
  if (!model) throw std::runtime_error("no model is loaded");
  return llama_model_get_vocab(model);
}

void make_context(uint32_t room) {
  if (context) llama_free(context);
  auto settings = llama_context_default_params();
  settings.n_ctx = settings.n_batch = room;
  settings.n_threads = settings.n_threads_batch = threads;
  context = llama_init_from_model(model, settings);
  if (!context) throw std::runtime_error("llama.cpp cannot make a context");
}

json load(const json& request) {
  auto settings = llama_model_default_params();
  settings.n_gpu_layers = 0;
  for (auto& [key, value] : request.at("options").items()) {
    if (key != "gpu_layers") throw std::runtime_error("unknown option `" + key + "`; there is only `gpu_layers`");
    settings.n_gpu_layers = value;
  }
  // Even with no layer on a GPU, a long prompt would be sent there.
  ggml_backend_dev_t none[] = {nullptr};
  if (settings.n_gpu_layers == 0) settings.devices = none;
  threads = request.at("threads");
  int64_t ns = protocol::nanoseconds([&] {
    model = llama_model_load_from_file(request.at("path").get<std::string>().c_str(), settings);
    if (!model) throw std::runtime_error("llama.cpp cannot read the file");
    make_context(BATCH);
  });
  json reply = {{"ns", ns}, {"inputs", json::array()}, {"outputs", json::array()}};
  std::vector<std::string> used = features(), unused;
  for (auto& [name, is_offered] : offered()) {
    if (is_offered && !std::count(used.begin(), used.end(), name)) unused.push_back(name);
  }
  if (!unused.empty()) {
    reply["note"] = "This build of llama.cpp does not use the host CPU's " + joined(unused) +
                    ". That can reverse the ranking of quantizations; build it as you will ship it.";
  }
  return reply;
}

json vocabulary(const json&) {
  json tokens = json::array();
  for (int id = 0; id < llama_vocab_n_tokens(vocab()); ++id) tokens.push_back(llama_vocab_get_text(vocab(), id));
  return {{"tokens", tokens}};
}

json begin(const json& request) {
  vocab();
  uint32_t room = request.at("room"), most = llama_model_n_ctx_train(model);
  if (room > most) throw std::runtime_error(std::to_string(room) + " tokens are over the model's context of " + std::to_string(most));
  if (room > llama_n_batch(context)) make_context(room);
  llama_memory_clear(llama_get_memory(context), false);
  return json::object();
}

json step(const json& request) {
  std::vector<llama_token> tokens = request.at("tokens");
  int64_t count = tokens.size(), rows = request.at("rows"), width = llama_vocab_n_tokens(vocab());
  if (rows > count || count > llama_n_batch(context)) throw std::runtime_error("`rows` or `tokens` is too large");
  std::vector<int8_t> wanted(count);
  std::fill(wanted.end() - rows, wanted.end(), 1);
  llama_batch batch = llama_batch_get_one(tokens.data(), count);
  batch.logits = wanted.data();
  int64_t ns = protocol::nanoseconds([&] {
    if (llama_decode(context, batch) != 0) throw std::runtime_error("llama.cpp cannot decode these tokens");
    llama_synchronize(context);
  });
  std::vector<protocol::Tensor> outputs{{"logits", "f32", {rows, width}, {}}};
  for (int64_t row = count - rows; row < count; ++row) {
    auto* start = reinterpret_cast<const char*>(llama_get_logits_ith(context, row));
    outputs[0].bytes.insert(outputs[0].bytes.end(), start, start + width * sizeof(float));
  }
  protocol::write(request.at("path"), outputs);
  return {{"ns", ns}};
}

}  // namespace

int main() {
  llama_log_set([](ggml_log_level level, const char* text, void*) { if (level == GGML_LOG_LEVEL_ERROR) fputs(text, stderr); }, nullptr);
  ggml_backend_load_all();
  llama_backend_init();
  return protocol::serve({{"hello", hello}, {"load", load}, {"vocabulary", vocabulary}, {"begin", begin}, {"step", step}});
}
