// A model may come from anyone, so its names must stay text wherever they are shown.

#ifndef PHASOR_TOOLS_CLI_TEXT_H_
#define PHASOR_TOOLS_CLI_TEXT_H_

#include <string>
#include <string_view>

namespace phasor::cli {

// For the terminal: control characters, those that reorder the text after them, and bytes that are
// not UTF-8 become "\x1b" and the like.
std::string Printable(std::string_view text);

// Printable, and safe between double quotes in JSON.
std::string JsonEscape(std::string_view text);
// Likewise in a Graphviz label.
std::string DotEscape(std::string_view text);

}  // namespace phasor::cli

#endif  // PHASOR_TOOLS_CLI_TEXT_H_
