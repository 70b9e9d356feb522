// What the plugins in C++ share: the loop of requests, a clock and tensor files. docs/runtimes.md has the protocol.
#pragma once
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <fstream>
#include <functional>
#include <iostream>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace protocol {

using json = nlohmann::json;

struct Tensor {
  std::string name, dtype;
  std::vector<int64_t> shape;
  std::vector<char> bytes;
};

inline std::vector<Tensor> read(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string line;
  getline(file, line);
  std::vector<Tensor> tensors;
  for (const json& listed : json::parse(line)) {
    Tensor tensor{listed.at("name"), listed.at("dtype"), listed.at("shape"), {}};
    size_t size = tensor.dtype == "bool" ? 1 : std::stoi(tensor.dtype.substr(tensor.dtype.find_first_of("1368"))) / 8;
    for (int64_t length : tensor.shape) size *= length;
    tensor.bytes.resize(size);
    if (!file.read(tensor.bytes.data(), size)) throw std::runtime_error("a tensor file is cut short");
    tensors.push_back(std::move(tensor));
  }
  return tensors;
}

inline void write(const std::string& path, const std::vector<Tensor>& tensors) {
  json listed = json::array();
  for (const Tensor& one : tensors) listed.push_back({{"name", one.name}, {"dtype", one.dtype}, {"shape", one.shape}});
  std::ofstream file(path, std::ios::binary);
  file << listed.dump() << '\n';
  for (const Tensor& one : tensors) file.write(one.bytes.data(), one.bytes.size());
  if (!file.flush()) throw std::runtime_error("cannot write " + path);
}

inline int64_t nanoseconds(const std::function<void()>& work) {
  auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
}

// Answers each request by its `op`, until the input ends. Whatever else is printed goes to stderr.
inline int serve(const std::map<std::string, std::function<json(const json&)>>& handlers) {
  FILE* replies = fdopen(dup(STDOUT_FILENO), "w");
  dup2(STDERR_FILENO, STDOUT_FILENO);
  for (std::string line; getline(std::cin, line);) {
    json reply;
    try {
      json request = json::parse(line);
      auto handler = handlers.find(request.at("op"));
      if (handler == handlers.end()) throw std::runtime_error("unknown request");
      reply = handler->second(request);
    } catch (const std::exception& error) {
      reply = {{"error", error.what()}};
    }
    fprintf(replies, "%s\n", reply.dump(-1, ' ', false, json::error_handler_t::replace).c_str());
    fflush(replies);
  }
  return 0;
}

}  // namespace protocol
