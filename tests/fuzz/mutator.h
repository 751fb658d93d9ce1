// Changes files in ways that mostly leave them well formed, and so get past the parsers.

#ifndef PHASOR_TESTS_FUZZ_MUTATOR_H_
#define PHASOR_TESTS_FUZZ_MUTATOR_H_

#include <cstdint>
#include <functional>
#include <map>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "phasor/tests/fuzz/document.h"

namespace phasor::fuzz {

class Mutator {
 public:
  // The seeds lend their parts. `mutate_bytes` makes the changes that heed no structure, and is by
  // default a simple one of our own.
  Mutator(Reader reader, const std::vector<std::string>& seeds,
          std::function<void(std::string&)> mutate_bytes = nullptr);

  // The same file and seed give the same result, unless `mutate_bytes` has dice of its own.
  std::string Mutate(std::string_view file, uint64_t seed);

 private:
  using Message = google::protobuf::Message;
  using Field = google::protobuf::FieldDescriptor;

  // One value within a message. The index is -1 unless the field is repeated.
  struct Place {
    Message* message;
    const Field* field;
    int index;
  };
  using Places = std::vector<Place>;

  static void AddPlaces(Message& message, Places& places);

  size_t Below(size_t count) { return random_() % count; }
  template <typename List>
  const auto& OneOf(const List& list) {
    return list[Below(std::size(list))];
  }

  void MutateBytes(std::string& bytes);
  void MutateArray(std::string& file);
  void MutateMessage(Message& root);
  void AppendSeed(Message& root);
  void AddValue(Message& message, const Field* field, const Places& others);
  void ChangeValue(const Place& place, const Places& others);
  int64_t ChangeInteger(int64_t value);
  double ChangeNumber(double value);
  std::string ChangeString(std::string value, const Field* field, const Places& others);

  const Reader reader_;
  const std::function<void(std::string&)> mutate_bytes_;
  std::vector<Document> seeds_;
  std::map<const Field*, Places> lent_;
  std::mt19937_64 random_{std::random_device()()};
};

}  // namespace phasor::fuzz

#endif  // PHASOR_TESTS_FUZZ_MUTATOR_H_
