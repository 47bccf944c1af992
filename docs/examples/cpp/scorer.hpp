// A nodulekit scorer on onnxruntime's C++ API. It knows only what the card says.
#pragma once

#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <stdexcept>
#include <string>
#include <vector>

using nlohmann::json;

class Scorer {
 public:
  Scorer(const Ort::Env& env, const std::filesystem::path& file) : session_(env, file.c_str(), Ort::SessionOptions()) {
    auto card = session_.GetModelMetadata().LookupCustomMetadataMapAllocated("nodulekit.card", allocator_);
    if (!card) throw std::runtime_error("not a nodulekit scorer");
    card_ = json::parse(card.get());
    if (card_.at("format_version") != 1) throw std::runtime_error("this scorer format is not supported");
    for (const auto& [name, modality] : card_.at("modalities").items()) {
      if (!member(modality, "conditions").empty()) types_[name + ".conditions"] = "double";
      if (!modality.at("records")) {
        types_[name] = "double";
        dense_.insert(name);
        continue;
      }
      types_[name + ".sample_index"] = types_[name + ".count"] = "int64";
      for (const auto& feature : modality.at("features")) types_[name + "." + text(feature, "name")] = feature.at("dtype");
    }
    for (const std::string name : card_.at("optional_inputs")) types_[name] = name == "sample_count" ? "int64" : "string";
  }

  // Nested arrays in and out, with null for NaN.
  json run(const json& inputs) {
    Ort::IoBinding binding(session_);
    for (const auto& [name, rows] : inputs.items()) binding.BindInput(name.c_str(), to_tensor(rows, types_.at(name)));
    for (size_t at = 0; at < session_.GetOutputCount(); ++at)
      binding.BindOutput(session_.GetOutputNameAllocated(at, allocator_).get(), allocator_.GetInfo());
    session_.Run(Ort::RunOptions(), binding);
    const auto names = binding.GetOutputNames();
    const auto tensors = binding.GetOutputValues();
    json outputs;
    for (size_t at = 0; at < names.size(); ++at) outputs[names[at]] = from_tensor(tensors[at]);
    return outputs;
  }

  // One sample, as in sample.schema.json, to its result, as in result.schema.json.
  json score(const json& sample) {
    const json outputs = run(encode(sample));
    auto word = [&](const char* name) { return outputs.contains(name) && outputs[name][0] != "" ? outputs[name][0] : json(); };
    json risks = json::object();
    for (const auto& [name, model] : card_.at("models").items())
      if (outputs.contains("risk_" + name)) risks[name] = outputs["risk_" + name][0];
    const json risk = outputs["risk"][0], prevalence = card_.at("population").at("prevalence");
    auto odds = [](double share) { return share / (1 - share + 1e-17); };
    const json ratio = risk.is_null() || prevalence.is_null() ? json() : json(odds(risk) / odds(prevalence));
    return {{"sample_id", sample.at("sample_id")}, {"risk", risk}, {"band", word("band")},
            {"status", word("status")}, {"reason", explain(outputs)}, {"call", word("call")},
            {"risks", risks}, {"likelihood_ratio", ratio}};
  }

  // Throws unless this runtime gives the vectors' outputs. Returns the largest difference.
  double verify(const json& vectors) {
    const json outputs = run(vectors.at("inputs")).flatten(), wanted = vectors.at("outputs").flatten();
    const json more = member(vectors, "with_conditions");
    double largest = more.is_null() ? 0 : verify(more);
    for (const auto& [where, expected] : wanted.items()) {
      const json& actual = outputs.at(where);
      double gap = actual == expected ? 0 : INFINITY;
      if (actual.is_number() && expected.is_number()) gap = std::abs(actual.get<double>() - expected.get<double>());
      if (!(gap <= vectors.at("tolerance").get<double>()))
        throw std::runtime_error(where + " is " + actual.dump() + ", and should be " + expected.dump());
      largest = std::max(largest, gap);
    }
    return largest;
  }

 private:
  // Throws for whatever the card does not list: a misspelt name must not pass for a missing value.
  json encode(const json& sample) const {
    allow_only(sample, {"sample_id", "patient_id", "site", "batch", "modalities"}, "field");
    allow_only(sample.at("modalities"), dense_, "modality");
    json inputs;
    for (const auto& [name, type] : types_) {
      if (dense_.count(name)) {
        encode_modality(name, member(sample.at("modalities"), name), inputs);
      } else if (type == "string") {
        const json given = member(sample, name == "site" ? "site" : "batch");
        inputs[name] = json::array({given.is_null() ? "" : given});
      } else if (!is_conditions(name)) {
        inputs[name] = name == "sample_count" ? json::array({1}) : json::array();  // no records
      }
    }
    return inputs;
  }

  void encode_modality(const std::string& modality, const json& cells, json& inputs) const {
    const json& described = card_.at("modalities").at(modality);
    const json &features = described.at("features"), conditions = member(described, "conditions");
    std::set<std::string> names;
    for (const json& columns : {features, conditions})
      for (const auto& column : columns) names.insert(text(column, "name"));
    allow_only(cells, names, "feature of " + modality);
    for (const auto& feature : features) {
      const std::string name = text(feature, "name");
      // nodulekit may derive such a feature from the others, so to take it as missing could give another risk.
      if (!cells.empty() && !cells.contains(name)) throw std::runtime_error(name + " is left out; give its value, or null");
      inputs[modality][0].push_back(encode_cell(feature, member(cells, name)));
    }
    for (const auto& condition : conditions)
      inputs[modality + ".conditions"][0].push_back(encode_cell(condition, member(cells, text(condition, "name"))));
  }

  static json encode_cell(const json& column, const json& cell) {
    const json& levels = column.at("categories");
    const bool is_answer = column.at("low").is_null() && column.at("minimum") == 0 && column.at("maximum") == 1;
    const bool is_yes_no = column.at("unit").is_null() && (column.at("binary") == true || member(column, "whole") == true || is_answer);
    if (cell.is_null() || (levels.is_null() && cell.is_number())) return cell;
    if (levels.is_null() && cell.is_boolean() && is_yes_no) return cell ? 1 : 0;
    if (const auto level = std::find(levels.begin(), levels.end(), cell); level != levels.end()) return level - levels.begin();
    throw std::runtime_error(text(column, "name") + " needs " + (levels.is_null() ? "a number" : "one of " + levels.dump()));
  }

  bool is_conditions(const std::string& input) const {
    for (const auto& item : card_.at("modalities").items())
      if (input == item.key() + ".conditions") return true;
    return false;
  }

  // Each guard that fired, with every feature at fault.
  std::string explain(const json& outputs) const {
    const json& findings = outputs.at("findings")[0];
    std::string reason;
    std::set<std::string> said;
    for (size_t at = 0; at < findings.size(); ++at) {
      if (findings[at] == 0) continue;
      const json& guard = card_.at("guards").at(at);
      std::string message = guard.at("message");
      if (!guard.at("modality").is_null()) {
        const std::string modality = guard.at("modality"), mark = "{feature}";
        const json start = member(guard, "offending"), &features = card_.at("modalities").at(modality).at("features");
        std::vector<std::string> names;
        for (size_t k = 0; k < features.size(); ++k)
          if (start.is_null() ? findings[at] == k + 1 : outputs.at("offending")[0].at(start.get<size_t>() + k) != 0)
            names.push_back(text(features[k], "name"));
        if (!start.is_null() && message.find(mark) == message.npos) message += " (see " + mark + ")";
        if (auto found = message.find(mark); found != message.npos) message.replace(found, mark.size(), joined(names));
        message = modality + ": " + message;
      }
      if (said.insert(message).second) reason += (reason.empty() ? "" : "; ") + message;
    }
    return reason;
  }

  static std::string joined(std::vector<std::string> names) {
    constexpr size_t most_named = 100;
    if (names.size() < 2) return names.at(0);
    if (const size_t count = names.size(); count > most_named) {
      names.resize(most_named);
      names.push_back(std::to_string(count - most_named) + " more");
    }
    std::string all = "each of " + names[0];
    for (size_t at = 1; at < names.size(); ++at) all += (at + 1 < names.size() ? ", " : " and ") + names[at];
    return all;
  }

  Ort::Value to_tensor(const json& rows, const std::string& type) {
    std::vector<int64_t> shape{static_cast<int64_t>(rows.size())};
    json cells = rows;
    if (!rows.empty() && rows[0].is_array()) {
      shape.push_back(static_cast<int64_t>(rows[0].size()));
      cells = json::array();
      for (const json& row : rows) cells.insert(cells.end(), row.begin(), row.end());
    }
    const auto element = type == "double"  ? ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE
                         : type == "int64" ? ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64
                                           : ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING;
    auto tensor = Ort::Value::CreateTensor(allocator_, shape.data(), shape.size(), element);
    if (cells.size() != tensor.GetTensorTypeAndShapeInfo().GetElementCount()) throw std::runtime_error("rows differ in length");
    for (size_t at = 0; at < cells.size(); ++at) {
      if (type == "double") tensor.GetTensorMutableData<double>()[at] = cells[at].is_null() ? NAN : cells[at].get<double>();
      else if (type == "int64") tensor.GetTensorMutableData<int64_t>()[at] = cells[at];
      else tensor.FillStringTensorElement(cells[at].get<std::string>().c_str(), at);
    }
    return tensor;
  }

  static json from_tensor(const Ort::Value& tensor) {
    const auto info = tensor.GetTensorTypeAndShapeInfo();
    const auto shape = info.GetShape();
    json rows = json::array();
    for (size_t at = 0; at < info.GetElementCount(); ++at) {
      if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_STRING) {
        rows.push_back(tensor.GetStringTensorElement(at));
      } else if (info.GetElementType() == ONNX_TENSOR_ELEMENT_DATA_TYPE_DOUBLE) {
        const double value = tensor.GetTensorData<double>()[at];
        rows.push_back(std::isnan(value) ? json() : json(value));
      } else {
        rows[at / shape.at(1)].push_back(tensor.GetTensorData<int32_t>()[at]);  // findings and offending
      }
    }
    return rows;
  }

  static void allow_only(const json& object, const std::set<std::string>& names, const std::string& kind) {
    for (const auto& item : object.items())
      if (!names.count(item.key())) throw std::runtime_error(item.key() + " is no " + kind + " that this scorer takes");
  }

  static json member(const json& object, const std::string& key) { return object.contains(key) ? object[key] : json(); }
  static std::string text(const json& object, const char* key) { return object.at(key); }

  Ort::AllocatorWithDefaultOptions allocator_;
  Ort::Session session_;
  json card_;
  std::map<std::string, std::string> types_;  // of each input
  std::set<std::string> dense_;
};
