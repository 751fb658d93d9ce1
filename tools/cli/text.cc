#include "phasor/tools/cli/text.h"

#include <clocale>
#include <cwchar>
#include <cwctype>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"

namespace phasor::cli {
namespace {

// Unicode's embeddings, overrides and isolates, which the C library counts as printable.
bool SetsDirection(wchar_t character) {
  return (character >= 0x202a && character <= 0x202e) ||
         (character >= 0x2066 && character <= 0x2069);
}

}  // namespace

std::string Printable(std::string_view text) {
  // Names are UTF-8 whatever the user's locale is.
  [[maybe_unused]] static const char* const kLocale = std::setlocale(LC_CTYPE, "C.UTF-8");
  std::string printable;
  while (!text.empty()) {
    wchar_t character = 0;
    std::mbstate_t state = {};
    size_t length = std::mbrtowc(&character, text.data(), text.size(), &state);
    if (length <= text.size() && std::iswprint(character) != 0 && !SetsDirection(character)) {
      printable += text.substr(0, length);
    } else {
      length = 1;
      absl::StrAppend(&printable, "\\x", absl::Hex(text[0], absl::kZeroPad2));
    }
    text.remove_prefix(length);
  }
  return printable;
}

std::string JsonEscape(std::string_view text) {
  return absl::StrReplaceAll(Printable(text), {{"\\", "\\\\"}, {"\"", "\\\""}});
}

// Graphviz also expands HTML entities.
std::string DotEscape(std::string_view text) {
  return absl::StrReplaceAll(JsonEscape(text), {{"&", "&amp;"}});
}

}  // namespace phasor::cli
