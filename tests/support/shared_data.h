// Public data and models, which lie outside the project in the folder that PHASOR_SHARED_DIR names.
// `./dev` sets it to ../shared where that exists.
//
//   TEST(MriTest, MatchesNumPy) {
//     PHASOR_REQUIRE_SHARED("data/mri");
//     absl::StatusOr<Tensor> kspace = ReadNpy(SharedPath("data/mri/kspace.npy"));

#ifndef PHASOR_TESTS_SUPPORT_SHARED_DATA_H_
#define PHASOR_TESTS_SUPPORT_SHARED_DATA_H_

#include <string>
#include <string_view>

namespace phasor {

// Where `relative_path` lies, whether it exists or not.
std::string SharedPath(std::string_view relative_path);

// Whether the file or folder exists. If not, the current test is marked as skipped, or as failed
// under CI=true, where a skip would hide that nothing was checked.
bool HaveSharedOrSkip(std::string_view relative_path);

}  // namespace phasor

// Leaves the test, or its SetUp, unless the file or folder exists.
#define PHASOR_REQUIRE_SHARED(relative_path)                \
  do {                                                      \
    if (!::phasor::HaveSharedOrSkip(relative_path)) return; \
  } while (false)

#endif  // PHASOR_TESTS_SUPPORT_SHARED_DATA_H_
